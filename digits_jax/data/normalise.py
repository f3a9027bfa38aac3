"""Normalising: bringing what a reader found to the one representation that all other code uses.

Files differ in the shape of their arrays, the range of their pixels, the order of those pixels, and
the way in which they write labels. After `normalise`, images are upright, have the shape (images,
height, width, channels) and run from 0 to 255, and labels are class numbers.

Data may be read to train a new model, or to be given to a model that is already trained. In the
second case, whatever a file leaves in doubt is taken to be as it was in that model's training data.
"""

import logging
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.classes import number_classes, refuse_stray_labels
from digits_jax.data.conventions import (
    Convention,
    DigitReader,
    decode_labels,
    describe_convention,
    detect_convention,
    list_possible_codings,
)
from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.labels import Labels, parse_labels
from digits_jax.data.layout import FileLayout
from digits_jax.data.ranges import BYTE_RANGE, Range, is_small_range, scale_pixels
from digits_jax.data.signatures import Signatures
from digits_jax.data.strings import refuse_strings_as_classes
from digits_jax.errors import DataError
from digits_jax.pictures.pixels import (
    MAX_CHANNELS,
    Pixels,
    as_images,
    remove_opacity,
    transpose_images,
)
from digits_jax.pictures.style import ImageStyle

# Fewer images than this may all happen to be dark, so their own values don't show their range.
_FEW_IMAGES = 16

logger = logging.getLogger(__name__)


class TrainingFormat(NamedTuple):
    """What a trained model remembers of its training data. It guides the reading of other data.

    Attributes:
        style: What the training images looked like.
        layout: How they were stored.
    """

    style: ImageStyle
    layout: FileLayout


class Source(NamedTuple):
    """The normalised content of one data source, such as a file, a folder or a named data set.

    It has only the source's own splits: none has been made yet, and no duplicates are removed.

    Attributes:
        class_names: The name of each class. A label is an index into these.
        labelled: The splits that have labels, by name.
        unlabelled: The images of the splits that have no labels, by name.
        layout: How the source is stored.
        raw: All the splits as they are stored, by name.
    """

    class_names: tuple[str, ...]
    labelled: dict[str, Split]
    unlabelled: dict[str, NDArray[Any]]
    layout: FileLayout
    raw: Mapping[str, RawSplit]

    @property
    def original_signatures(self) -> tuple[Signatures, ...]:
        """For each split that was made by redrawing other images, the signatures of those."""
        by_split = [split.original_signatures for split in self.raw.values()]
        return tuple(signatures for signatures in by_split if signatures is not None)


def normalise(
    raw: Mapping[str, RawSplit],
    data: ConfigDict,
    read_digits: DigitReader | None = None,
    trained: TrainingFormat | None = None,
) -> Source:
    """Bring a source's splits to one shape, range, pixel order and set of classes.

    Args:
        raw: The splits as they are stored, by name.
        data: The user's settings, `config.data`.
        read_digits: A model that checks for transposed images and shifted labels, as described in
            conventions.py. Without one, the settings and the file's name decide.
        trained: The training format of the model that the source is read for. It is None if the
            source is read to train on.

    Returns:
        The normalised source.

    Raises:
        DataError: The images or the labels make no sense, or leave a doubt that the user must end.
    """
    images, labels, found_range = _read_splits(raw, data, trained)
    images = _unify_shapes(images, data.source)

    # All the splits are taken to have the same convention, so only one of them is examined.
    examined = "test" if trained and "test" in labels else next(iter(labels or raw))
    convention = _choose_convention(
        raw[examined], images[examined], labels.get(examined), data, read_digits, trained
    )
    clauses = describe_convention(convention)
    if clauses:
        logger.info("%s: %s.", data.source, ", and ".join(clauses))
    pictures = {name: split.pictures for name, split in raw.items()}
    if convention.pixel_order == "columns":
        images = {name: transpose_images(pixels) for name, pixels in images.items()}
        pictures = {}  # The images are no longer what their picture files show.
    labels = {name: decode_labels(labels[name], convention.label_coding) for name in labels}

    if not _trusts_labels(data, trained):
        refuse_stray_labels(labels)
    class_names, class_numbers = number_classes(labels)

    labelled = {
        name: Split(images[name], class_numbers[name], pictures.get(name)) for name in labels
    }
    unlabelled = {name: images[name] for name in images if name not in labels}
    layout = _record_layout(raw[examined], data, convention, found_range)
    return Source(class_names, labelled, unlabelled, layout, raw)


def scale_images(
    split: RawSplit, where: str, data: ConfigDict, trained: TrainingFormat | None, usual: Range = ()
) -> tuple[Pixels, Range]:
    """Give a split's images four axes, and scale them to run from 0 to 255.

    Args:
        split: The split as it is stored.
        where: Its name in messages.
        data: The user's settings, `config.data`.
        trained: The training format of the model that the split is read for, if there is one.
        usual: A range to prefer if the values fit in it, such as that of the source's other splits.

    Returns:
        The images, and the range that they were stored in. Images that were stored transposed are
        still transposed.
    """
    stated_range = data.value_range
    if trained:
        if not split.pictures:  # Decoded pictures are bytes, whatever the training data was.
            stated_range = stated_range or trained.layout.value_range
        usual = usual or _choose_usual_range(trained, len(split.images))
    images = as_images(split.images, where, _choose_image_shape(split, data, trained))
    pixels, found_range = scale_pixels(images, where, stated_range, usual)
    # A model that was trained with opacity as a channel must be given that channel.
    if trained and trained.style.shape == pixels.shape[1:]:
        return pixels, found_range
    return remove_opacity(pixels), found_range


def assume_pixel_order(split: RawSplit, data: ConfigDict, trained: TrainingFormat | None) -> str:
    """Choose a split's pixel order without looking at its images.

    Args:
        split: The split as it is stored.
        data: The user's settings, `config.data`.
        trained: The training format of the model that the split is read for, if there is one.

    Returns:
        "rows" or "columns", as the user, the model's training data or the file's name says.
    """
    if data.pixel_order != "auto":
        return data.pixel_order
    if split.pictures or (trained and trained.layout.pixel_order == "rows"):
        return "rows"
    if trained and split.images.shape[1:] == trained.layout.transposed_shape:
        return "columns"
    return "columns" if _is_emnist(split) else "rows"


def may_be_either_order(split: RawSplit) -> bool:
    """Decide whether a split is from a kind of file that commonly has either pixel order.

    MATLAB and the EMNIST data set store images column by column, but many such files have been
    written again, row by row, by other tools.

    Args:
        split: The split as it is stored.

    Returns:
        True for a MATLAB file, and for a file with EMNIST in its name.
    """
    return _is_matlab(split) or _is_emnist(split)


def _is_matlab(split: RawSplit) -> bool:
    """Decide whether a split is from a MATLAB file."""
    return split.origin.lower().endswith(".mat")


def _is_emnist(split: RawSplit) -> bool:
    """Decide whether a word in the name of a split's file starts with "emnist"."""
    return re.search(r"(?<![a-z])emnist", Path(split.origin).name.lower()) is not None


def _read_splits(
    raw: Mapping[str, RawSplit], data: ConfigDict, trained: TrainingFormat | None
) -> tuple[dict[str, Pixels], dict[str, Labels], Range]:
    """Give each split's scaled images and parsed labels, and the first split's stored range."""
    images = {}
    labels = {}
    first_range: Range = ()
    for name, split in raw.items():
        where = split.origin or data.source
        if len(raw) > 1:
            where += f" ({name})"
        # A split's own values can mislead if it has few grey levels or few images.
        follows_first = is_small_range(first_range) or len(split.images) < _FEW_IMAGES
        usual_range = first_range if follows_first else ()
        images[name], own_range = scale_images(split, where, data, trained, usual_range)
        first_range = first_range or own_range
        if split.labels is not None:
            if name == "train" and trained is None and data.label_coding != "as_given":
                refuse_strings_as_classes(split.labels, where)
            labels[name] = parse_labels(split.labels, len(images[name]), where)
    return images, labels, first_range


def _choose_image_shape(
    split: RawSplit, data: ConfigDict, trained: TrainingFormat | None
) -> tuple[int, ...]:
    """Choose the shape to give an image that is stored as one row. Empty means a grey square."""
    shape = tuple(data.image_shape)
    if trained and not shape:
        training_shape = trained.layout.image_shape or trained.style.shape
        if split.images.shape[1:] == (math.prod(training_shape),):
            shape = training_shape
    if shape and assume_pixel_order(split, data, trained) == "columns":
        return _swap_height_and_width(shape)
    return shape


def _swap_height_and_width(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Swap the height and the width in an image's shape. Any channels stay first or last."""
    has_channels_first = len(shape) == 3 and shape[2] > MAX_CHANNELS
    if has_channels_first:
        return shape[0], shape[2], shape[1]
    return shape[1], shape[0], *shape[2:]


def _choose_usual_range(trained: TrainingFormat, image_count: int) -> Range:
    """Choose the range to prefer for a model's input, where its values fit a smaller one too."""
    training_range = trained.layout.found_range
    if is_small_range(training_range):
        return training_range
    # Faint ink can safely be brightened, but a few photographs may really be dark. And a model with
    # no recorded range was trained on any data of a small range as if it were dark photographs.
    reads_photographs = not trained.style.ink
    if reads_photographs and (image_count < _FEW_IMAGES or not training_range):
        return BYTE_RANGE
    return ()


def _unify_shapes(images: dict[str, Pixels], where: str) -> dict[str, Pixels]:
    """Give grey splits three channels if others have colour, and refuse any other difference."""
    channel_counts = {pixels.shape[3] for pixels in images.values()}
    if channel_counts == {1, 3}:
        images = {
            name: pixels if pixels.shape[3] == 3 else pixels.repeat(3, axis=3)
            for name, pixels in images.items()
        }
    if len({pixels.shape[1:] for pixels in images.values()}) > 1:
        shapes = ", ".join(f"{pixels.shape[1:]} in {name}" for name, pixels in images.items())
        raise DataError(
            f"{where}: the splits have images of different shapes: {shapes}. Give them separately,"
            " as config.data.source and config.data.test_source."
        )
    return images


def _choose_convention(
    split: RawSplit,
    images: Pixels,
    labels: Labels | None,
    data: ConfigDict,
    read_digits: DigitReader | None,
    trained: TrainingFormat | None,
) -> Convention:
    """Obey what the user stated. Assume the rest, and check that on the images if possible."""
    saved = trained.layout if trained else FileLayout()

    order = assume_pixel_order(split, data, trained)
    orders = [order]
    is_square = images.shape[1] == images.shape[2]
    if is_square and data.pixel_order == "auto" and saved.pixel_order != "rows":
        orders.append("rows" if order == "columns" else "columns")

    if data.label_coding != "auto":
        codings = [data.label_coding]
    elif labels is None or saved.label_coding == "as_given":
        codings = ["as_given"]
    else:
        codings = list_possible_codings(labels.names)
    is_like_svhn = _is_matlab(split) and split.images.ndim == 4  # SVHN's files label a zero as 10.
    likely_coding = "ten_is_zero" if is_like_svhn else saved.label_coding
    coding = likely_coding if likely_coding in codings else codings[0]

    assumed = Convention(order, coding)
    if labels is None or read_digits is None:
        return assumed
    format_allows = may_be_either_order(split)
    return detect_convention(
        assumed, orders, codings, images, labels, read_digits, format_allows=format_allows
    )


def _trusts_labels(data: ConfigDict, trained: TrainingFormat | None) -> bool:
    """Decide whether the user said, here or for training, to take the labels as they are."""
    if data.label_coding == "as_given":
        return True
    return trained is not None and trained.layout.label_coding == "as_given"


def _record_layout(
    split: RawSplit, data: ConfigDict, convention: Convention, found_range: Range
) -> FileLayout:
    """Record how a source was read, so that a model can read more data of the same kind."""
    stored_shape = split.images.shape[1:]
    # Later flat rows of this length are taken to be transposed too. But an array of whole images is
    # taken to be upright, unless it was the user who said that the training images were transposed.
    is_flat = len(stored_shape) == 1
    expects_columns = convention.pixel_order == "columns" and (
        is_flat or data.pixel_order == "columns"
    )
    labels_were_renamed = convention.label_coding != "as_given"
    return FileLayout(
        label=data.label,
        images=data.images,
        image_shape=tuple(data.image_shape),
        value_range=tuple(data.value_range),
        pixel_order=data.pixel_order,
        label_coding=convention.label_coding if labels_were_renamed else data.label_coding,
        found_range=found_range,
        transposed_shape=stored_shape if expects_columns else (),
    )
