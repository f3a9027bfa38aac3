"""Data from Python: (images, labels), a table with a column of labels, or a dict of such splits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.columns import from_array, from_columns
from digits_jax.errors import reading


def read(arrays: Any, data: ConfigDict) -> dict[str, RawSplit]:
    splits = arrays if isinstance(arrays, Mapping) else {"train": arrays}
    with reading(data.source):
        if not splits or set(splits) - {"train", "validation", "test"}:
            raise ValueError(f"the splits may be train, validation and test, not {list(splits)}.")
        return {
            name: _split(splits[name], data)
            for name in ("train", "validation", "test")
            if name in splits
        }


def _split(given: Any, data: ConfigDict) -> RawSplit:
    if isinstance(given, tuple | list) and len(given) == 2:
        images, labels = given
        if hasattr(images, "columns"):
            images = _split(images, ConfigDict({**data, "label": "none"})).images
        return RawSplit(np.asarray(images), np.asarray(labels))
    if not hasattr(given, "columns"):
        return from_array(np.asarray(given), data)
    columns = [np.asarray(column) for _, column in given.items()]
    return from_columns(list(map(str, given.columns)), columns, data)
