"""From a name, a path or arrays to a source."""

import logging
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.unused_fields import refuse_changes
from digits_jax.data.conventions import DigitReader
from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.datasets import mnist, svhn
from digits_jax.data.normalise import Source, TrainingFormat, normalise
from digits_jax.data.readers import memory, read_path, reader_of
from digits_jax.data.readers.splits import in_their_splits
from digits_jax.data.splits import joined
from digits_jax.errors import DataError, suggestion
from digits_jax.pictures.pixels import as_images
from digits_jax.runtime.progress import Progress

ARRAYS = "arrays"  # What a run calls its source when that was given from Python.
NAMED: dict[str, Callable[[Progress], dict[str, RawSplit]]] = {
    "mnist": lambda _: mnist.official(),
    "mnist_42k": lambda _: mnist.kaggle_sized(),
    "svhn": svhn.official,
    "svhn_extra": svhn.with_extra,
    "svhn_grey": svhn.grey_subset,
    "handwriting": lambda progress: import_module("digits_jax.data.datasets.handwriting").splits(
        progress
    ),
}

logger = logging.getLogger(__name__)


def read_source(
    data: ConfigDict,
    progress: Progress,
    arrays: Any = None,
    read_digits: DigitReader | None = None,
    trained: TrainingFormat | None = None,
) -> Source:
    """Read `data.source`, or the `arrays` that stand in for it.

    `read_digits` and `trained` are as for `normalise`. Named data sets need neither.
    """
    if arrays is None and data.source in NAMED:
        raw = NAMED[data.source](progress)
        _refuse_unused(data, raw)
        return normalise(raw, data)

    def read(fields: ConfigDict) -> dict[str, RawSplit]:
        return memory.read(arrays, fields) if arrays is not None else read_path(_path(data), fields)

    raw = read(data) if trained is None else read_like_training(read, data, trained)
    raw = _unlabelled_apart(in_their_splits(raw, data.source))
    _refuse_unused(data, raw)
    return normalise(raw, data, read_digits, trained)


def read_like_training(
    read: Callable[[ConfigDict], dict[str, RawSplit]], data: ConfigDict, trained: TrainingFormat
) -> dict[str, RawSplit]:
    """Call `read` with the user's fields in `data`, filled in from a model's training data.

    The file may be laid out as that data was, or in a way of its own, so each is tried in turn.
    """
    unlabelled, failure = None, None
    for fields in _ways_to_read(data, trained):
        try:
            raw = read(fields)
            for split in raw.values():
                as_images(split.images, split.origin or data.source, fields.image_shape)
        except DataError as error:
            failure = error
            continue
        if fields.label == data.label or any(split.labels is not None for split in raw.values()):
            return raw
        unlabelled = unlabelled or raw  # Its labels may have another name than the saved one.
    if unlabelled:
        return unlabelled
    assert failure
    raise failure


def split_to_score(source: Source, where: str) -> Split:
    """A source's test split, or else all its labelled images."""
    if not source.labelled:
        raise no_labels(where, "score")
    names = ["test"] if "test" in source.labelled else list(source.labelled)
    if len(source.raw) > 1:
        logger.info(
            "%s has the splits %s. This score is on %s.",
            where,
            ", ".join(source.raw),
            " and ".join(names),
        )
    return joined([source.labelled[name] for name in names])


def no_labels(source: str, purpose: str) -> DataError:
    """The error for a source that has no labels to use for `purpose`."""
    return DataError(
        f"{source} has no labels to {purpose}. If it does have them, name their column or key in"
        " config.data.label."
    )


def _ways_to_read(data: ConfigDict, trained: TrainingFormat) -> Iterator[ConfigDict]:
    """A saved name can only match what it names, so it is tried first. A saved position, first or
    last, would match any table, so it is tried only once the table has left that in doubt.
    """
    layout, shape = trained.layout, trained.style.shape
    name = "" if layout.label in ("first", "last", "none") else layout.label
    saved = {"images": layout.images, "image_shape": layout.image_shape or shape}
    tried = []
    for way in (saved | {"label": name}, saved | {"label": layout.label}, saved, {}):
        unset = {field: value for field, value in way.items() if value and not data[field]}
        if unset not in tried:
            tried.append(unset)
            yield ConfigDict({**data, **unset, "picture_size": data.picture_size or shape[:2]})


def _path(data: ConfigDict) -> Path:
    if (path := Path(data.source).expanduser()).exists():
        return path
    raise DataError(
        f"There is no data set or file '{data.source}'.{suggestion(data.source, NAMED)}"
        f" The data sets are {', '.join(NAMED)}."
    )


def _unlabelled_apart(raw: dict[str, RawSplit]) -> dict[str, RawSplit]:
    """Rows that the file marks as having no label become a split of their own."""
    splits = {}
    for name, split in raw.items():
        unlabelled = np.asarray(getattr(split.labels, "mask", False))
        if not unlabelled.any():
            splits[name] = split
        elif unlabelled.all():
            splits[name] = split._replace(labels=None)
        else:
            splits[name] = split.select(np.flatnonzero(~unlabelled))
            rest = split.select(np.flatnonzero(unlabelled))
            splits[f"the rest of {name}"] = rest._replace(labels=None)
    return splits


def _refuse_unused(data: ConfigDict, raw: dict[str, RawSplit]) -> None:
    """Raise `ConfigError` for a field that the user set and that this source has no use for."""
    first, unused = next(iter(raw.values())), {}
    reader = reader_of(Path(first.origin))
    if not first.origin or reader in ("csv", "npy", "idx") or (first.pictures and not reader):
        unused["images"] = f"{data.source} has no keys to choose among"
    if data.source in NAMED or reader == "idx":
        unused["label"] = f"{data.source} has only one set of labels"
    sides = [side for side in first.images.shape[1:] if side > 4]
    stored = f"{data.source} holds arrays of shape {first.images.shape[1:]}"
    if first.images.ndim > 2 and sides != [side for side in data.image_shape if side > 4]:
        unused["image_shape"] = stored
    asked = [data.picture_size[0], data.picture_size[-1]] if data.picture_size else sides
    if not any(split.pictures for split in raw.values()) and asked != sides:
        unused["picture_size"] = f"{stored}, not pictures; config.preprocess.size resizes those"
    refuse_changes(data, unused, "data.")
