"""Reading a source, which is wherever a user's data comes from.

A source is the name of a data set, the path of a file or a folder, or arrays given from Python.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.conventions import DigitReader
from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.datasets.named import NAMED, NAMED_LINES, NAMES
from digits_jax.data.labels import StringLabelsError
from digits_jax.data.normalise import Source, TrainingFormat, normalise
from digits_jax.data.normalise_strings import choose_line_height, normalise_strings
from digits_jax.data.readers import memory
from digits_jax.data.readers.paths import read_path
from digits_jax.data.readers.splits import standardise_split_names
from digits_jax.data.readers.task import for_sequence_task
from digits_jax.data.splits import concatenate_splits
from digits_jax.data.unused_fields import refuse_unused_reading_fields
from digits_jax.errors import DataError, suggest_name
from digits_jax.pictures.pixels import as_images
from digits_jax.runtime.progress import Progress

ARRAYS = "arrays"  # What `config.data.source` is set to when the data was given from Python.

logger = logging.getLogger(__name__)


def read_source(
    data: ConfigDict,
    progress: Progress,
    arrays: Any = None,
    read_digits: DigitReader | None = None,
    trained: TrainingFormat | None = None,
    task: str = "classification",
) -> Source:
    """Read a source, and normalise its images and labels.

    Args:
        data: The user's settings, `config.data`. Its field `source` says what to read.
        progress: Is told how far downloads and other long steps have come.
        arrays: Data that was given from Python. It is read instead of `data.source`.
        read_digits: A model that checks for transposed images and shifted labels.
        trained: The training format of the model that the source is read for, if there is one. A
            named data set needs neither this nor `read_digits`, since its layout is known.
        task: The value of `config.task`.

    Returns:
        The source's own splits.

    Raises:
        DataError: The source doesn't exist, or can't be read.
        ConfigError: The user changed a field of `data` that has no effect on this source.
    """
    if task == "sequence":
        return _read_strings(data, progress, arrays, trained)
    if arrays is None and data.source in NAMED_LINES:
        raise StringLabelsError(f"{data.source} shows whole numbers, not classes.")
    if arrays is None and data.source in NAMED:
        raw = NAMED[data.source](progress)
        refuse_unused_reading_fields(data, raw)
        return normalise(raw, data)

    read = partial(_read_arrays_or_path, arrays)
    raw = read(data) if trained is None else read_like_training(read, data, trained)
    raw = standardise_split_names(raw, data.source)
    raw = _separate_unlabelled_rows(raw)
    refuse_unused_reading_fields(data, raw)
    return normalise(raw, data, read_digits, trained)


def read_like_training(
    read: Callable[[ConfigDict], dict[str, RawSplit]], data: ConfigDict, trained: TrainingFormat
) -> dict[str, RawSplit]:
    """Read data for a trained model, with the settings that its training data needed.

    The data may be laid out as the training data was, or in a way of its own. So the saved settings
    are tried first, and then fewer and fewer of them. The user's own settings always apply.

    Args:
        read: A function that reads the data, given settings like `config.data`.
        data: The user's settings.
        trained: The model's training format, which holds the saved settings.

    Returns:
        The splits as they are stored, by name.

    Raises:
        DataError: The data can't be read in any of the ways. This is the last attempt's error.
    """
    without_labels = None
    last_error = None
    for settings in _propose_settings(data, trained):
        try:
            raw = read(settings)
            for split in raw.values():  # This only checks that the arrays can be shaped as images.
                if split.images.dtype != object:  # The images for a reader may be of any shapes.
                    as_images(split.images, split.origin or data.source, settings.image_shape)
        except DataError as error:
            last_error = error
            continue
        has_labels = any(split.labels is not None for split in raw.values())
        if has_labels or settings.label == data.label:
            return raw
        # Keep trying, since the labels may be there under another name than the saved one.
        without_labels = without_labels or raw
    if without_labels:
        return without_labels
    assert last_error
    raise last_error


def choose_split_to_score(source: Source, where: str) -> Split:
    """Choose the images of a source that a model should be scored on.

    Args:
        source: The source.
        where: Its name in messages.

    Returns:
        Its test split, or all its labelled images if it has no labelled test split.

    Raises:
        DataError: The source has no labels.
    """
    if not source.labelled:
        raise make_no_labels_error(where, "score")
    names = ["test"] if "test" in source.labelled else list(source.labelled)
    if len(source.raw) > 1:
        logger.info(
            "%s has the splits %s. This score is on %s.",
            where,
            ", ".join(source.raw),
            " and ".join(names),
        )
    return concatenate_splits([source.labelled[name] for name in names])


def make_no_labels_error(where: str, purpose: str) -> DataError:
    """Make the error for a source that needs labels and has none.

    Args:
        where: The source's name.
        purpose: What the labels were needed for, such as "train on" or "score".

    Returns:
        The error, for the caller to raise.
    """
    return DataError(
        f"{where} has no labels to {purpose}. If it does have them, name their column or key in"
        " config.data.label."
    )


def _read_strings(
    data: ConfigDict, progress: Progress, arrays: Any, trained: TrainingFormat | None
) -> Source:
    """Do what `read_source` does, for the sequence task."""
    height = choose_line_height(data, trained)
    are_lines = arrays is None and data.source in NAMED_LINES
    if are_lines:
        raw = NAMED_LINES[data.source](progress, height)
    elif arrays is None and data.source in NAMED:
        raw = NAMED[data.source](progress)
    else:
        read = partial(_read_arrays_or_path, arrays)
        settings = for_sequence_task(data)
        raw = read(settings) if trained is None else read_like_training(read, settings, trained)
        raw = _separate_unlabelled_rows(standardise_split_names(raw, data.source))
    return normalise_strings(raw, data, progress, trained, are_lines=are_lines)


def _read_arrays_or_path(arrays: Any, settings: ConfigDict) -> dict[str, RawSplit]:
    """Read the arrays if there are any, and otherwise the path that the settings name."""
    if arrays is not None:
        return memory.read(arrays, settings)
    return read_path(_find_path(settings.source), settings)


def _propose_settings(data: ConfigDict, trained: TrainingFormat) -> Iterator[ConfigDict]:
    """Yield the user's settings, filled in from a model's training data in each way worth trying.

    A saved name for the label's column can only match a column of that name, so it is tried first.
    A saved position, "first" or "last", would match any table. So that is tried only after the
    table has failed to show where its labels are.
    """
    layout = trained.layout
    label_name = "" if layout.label in ("first", "last", "none") else layout.label
    image_fields = {
        "images": layout.images,
        "image_shape": layout.image_shape or trained.style.shape,
    }
    attempts = [
        image_fields | {"label": label_name},
        image_fields | {"label": layout.label},
        image_fields,
        {},
    ]
    picture_size = data.picture_size or trained.style.shape[:2]
    tried = []
    for saved in attempts:
        additions = {field: value for field, value in saved.items() if value and not data[field]}
        if additions not in tried:
            tried.append(additions)
            yield ConfigDict({**data, **additions, "picture_size": picture_size})


def _find_path(source: str) -> Path:
    """Give a source's path, or raise `DataError` if there is nothing at it."""
    path = Path(source).expanduser()
    if not path.exists():
        raise DataError(
            f"There is no data set or file '{source}'.{suggest_name(source, NAMES)}"
            f" The data sets are {', '.join(NAMES)}."
        )
    return path


def _separate_unlabelled_rows(raw: dict[str, RawSplit]) -> dict[str, RawSplit]:
    """Move the rows that a file says have no label into a split of their own."""
    splits = {}
    for name, split in raw.items():
        # Only a masked array has a mask, and it is True where a label is absent.
        is_unlabelled = np.asarray(getattr(split.labels, "mask", False))
        if not is_unlabelled.any():
            splits[name] = split
        elif is_unlabelled.all():
            splits[name] = split._replace(labels=None)
        else:
            splits[name] = split.select(np.flatnonzero(~is_unlabelled))
            rest = split.select(np.flatnonzero(is_unlabelled))
            splits[f"the rest of {name}"] = rest._replace(labels=None)
    return splits
