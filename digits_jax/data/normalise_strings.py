"""Normalising a source for the sequence task: its images become lines, and its labels strings."""

from collections.abc import Mapping

from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.layout import FileLayout
from digits_jax.data.lines import make_lines
from digits_jax.data.normalise import Source, TrainingFormat
from digits_jax.data.strings import find_alphabet, parse_strings, refuse_long_labels
from digits_jax.errors import ConfigError
from digits_jax.pictures.line_decoder import convert_channels
from digits_jax.pictures.text_lines import DEFAULT_HEIGHT, MAX_HEIGHT, MIN_HEIGHT, Lines
from digits_jax.runtime.progress import Progress


def choose_line_height(data: ConfigDict, trained: TrainingFormat | None) -> int:
    """Choose the height that a source's pictures are scaled to.

    Args:
        data: The user's settings, `config.data`.
        trained: The training format of the model that the source is read for, if there is one.

    Returns:
        That model's height, or else `data.picture_size`, or else the default.

    Raises:
        ConfigError: `data.picture_size` is not a height that can be used.
    """
    default = trained.style.shape[0] if trained else DEFAULT_HEIGHT
    height, *width = data.picture_size or (default,)
    if trained and height != default:
        raise ConfigError(f"This model's lines are {default} high. Unset config.data.picture_size.")
    if width or not MIN_HEIGHT <= height <= MAX_HEIGHT:
        raise ConfigError(
            "A reader keeps each picture's proportions, so config.data.picture_size is only a"
            f" height, from {MIN_HEIGHT} to {MAX_HEIGHT}."
        )
    return height


def normalise_strings(
    raw: Mapping[str, RawSplit],
    data: ConfigDict,
    progress: Progress,
    trained: TrainingFormat | None = None,
    *,
    are_lines: bool = False,
) -> Source:
    """Bring a source's splits to lines of one height and one number of channels.

    Args:
        raw: The splits as they are stored, by name.
        data: The user's settings, `config.data`.
        progress: Is told how many pictures are decoded.
        trained: The training format of the model that the source is read for, if there is one.
        are_lines: Whether the images are lines of the right height already.

    Returns:
        The normalised source, whose class names are its alphabet.

    Raises:
        DataError: An image or a label can't be read, or a label is too long for its image.
    """
    height = choose_line_height(data, trained)
    layout = FileLayout(data.label, data.images, tuple(data.image_shape), tuple(data.value_range))
    if trained:
        data = ConfigDict({**data, "value_range": data.value_range or trained.layout.value_range})
    lines: dict[str, Lines] = {}
    labels = {}
    for name, split in raw.items():
        where = split.origin or data.source
        if len(raw) > 1:
            where += f" ({name})"
        if split.labels is not None:
            labels[name] = parse_strings(split.labels, split.images, where)
        lines[name] = split.images
        if not are_lines:
            lines[name] = make_lines(split.images, height, data, where, progress)
        if name in labels:
            refuse_long_labels(labels[name], lines[name], split.images, where)

    if trained:
        channels = trained.style.shape[2]
    else:
        channels = max(line.shape[2] for of_split in lines.values() for line in of_split)
    lines = {name: convert_channels(of_split, channels) for name, of_split in lines.items()}

    labelled = {name: Split(lines[name], labels[name]) for name in labels}
    unlabelled = {name: lines[name] for name in lines if name not in labels}
    return Source(find_alphabet(labels.values(), data.source), labelled, unlabelled, layout, raw)
