"""From `config.data` to a data set."""

import logging
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data import mnist, svhn
from digits_jax.data.dataset import Dataset, RawSplit, settle
from digits_jax.data.readers import memory, read_path, sized_like
from digits_jax.data.splits import hold_out, united
from digits_jax.errors import DataError, suggestion
from digits_jax.progress import Progress, no_progress

ARRAYS = "arrays"  # What a run calls its source when that was given from Python.
NAMED: dict[str, Callable[[Progress], dict[str, RawSplit]]] = {
    "mnist": lambda _: mnist.official(),
    "mnist_42k": lambda _: mnist.kaggle_sized(),
    "svhn": svhn.official,
    "svhn_extra": svhn.with_extra,
    "svhn_grey": svhn.grey_subset,
    "handwriting": lambda progress: import_module("digits_jax.data.handwriting").splits(progress),
}

logger = logging.getLogger(__name__)


def read_raw(data: ConfigDict, progress: Progress, arrays: Any = None) -> dict[str, RawSplit]:
    """`arrays`, if given, stand in for `data.source`."""
    raw = _read(data.source, data, progress) if arrays is None else memory.read(arrays, data)
    if data.test_source:
        other = _read(data.test_source, sized_like(data, next(iter(raw.values()))), progress)
        test = other.get("test") or next(iter(other.values()))
        raw["test"] = test._replace(origin=test.origin or data.test_source)
    return raw


def load_dataset(data: ConfigDict, progress: Progress = no_progress, arrays: Any = None) -> Dataset:
    class_names, splits, unlabelled = settle(read_raw(data, progress, arrays), data)
    if "train" not in splits:
        raise no_labels(data.source, "train on")
    if "test" in unlabelled and data.test_source:
        raise no_labels(data.test_source, "score")
    for name in list(unlabelled):
        logger.warning("%s (%s) has no labels, and is not used.", data.source, name)
        del unlabelled[name]
    if len(present := np.unique(splits["train"].labels)) < 2:
        raise DataError(
            f"{data.source}: every training label is {class_names[present[0]]}, a single class."
            " If the label is elsewhere, name it in config.data.label."
        )
    if data.train_on_everything:
        return Dataset(class_names, united(list(splits.values())))
    official = data.source in NAMED and data.test_source in ("", data.source)
    left_out = hold_out(splits, data, whole_test=official)
    return Dataset(class_names, **splits, left_out=left_out)


def no_labels(source: str, purpose: str) -> DataError:
    return DataError(
        f"{source} has no labels to {purpose}. If it does have them, name their column or key in"
        " config.data.label."
    )


def _read(source: str, data: ConfigDict, progress: Progress) -> dict[str, RawSplit]:
    if source in NAMED:
        return NAMED[source](progress)
    if (path := Path(source).expanduser()).exists():
        return read_path(path, data)
    raise DataError(
        f"There is no data set or file '{source}'.{suggestion(source, NAMED)}"
        f" The data sets are {', '.join(NAMED)}."
    )
