"""Reads data that is passed from Python, as arrays or pandas tables, and not in a file."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.tables import parse_array, parse_columns
from digits_jax.data.readers.task import is_for_sequence_task
from digits_jax.errors import explain_read_errors
from digits_jax.pictures.text_lines import as_object_array

_SPLIT_NAMES = ("train", "validation", "test")


def read(arrays: Any, data: ConfigDict) -> dict[str, RawSplit]:
    """Read the data that a user passed to a function such as `digits_jax.train`.

    Args:
        arrays: One split, or a dict of splits under `train`, `validation` and `test`. A split is a
            pair `(images, labels)`, or an array or a pandas table that may have a column of labels.
        data: The `config.data` section of the config.

    Returns:
        The splits by name. One that was given alone is called `train`.

    Raises:
        DataError: A split has another name, or is not a table of images.
    """
    splits = arrays if isinstance(arrays, Mapping) else {"train": arrays}
    with explain_read_errors(data.source):
        if not splits or any(name not in _SPLIT_NAMES for name in splits):
            raise ValueError(f"the splits may be train, validation and test, not {list(splits)}.")
        return {name: _read_split(splits[name], data) for name in _SPLIT_NAMES if name in splits}


def is_data_frame(value: Any) -> bool:
    """Tell whether something is a table with named columns, without importing pandas.

    Args:
        value: Any object.

    Returns:
        True for a pandas `DataFrame`, or anything else that has `columns`.
    """
    return hasattr(value, "columns")


def _read_split(given: Any, data: ConfigDict) -> RawSplit:
    """Read one split from a pair of images and labels, from a pandas table, or from an array."""
    if isinstance(given, tuple | list) and len(given) == 2:
        images, labels = given
        if is_data_frame(images):
            # The labels are given separately, so don't look for them in the table.
            images = _read_data_frame(images, ConfigDict({**data, "label": "none"})).images
        if is_for_sequence_task(data):
            return RawSplit(_list_images(images), np.asarray(labels, object))
        return RawSplit(np.asarray(images), np.asarray(labels))
    if is_data_frame(given):
        return _read_data_frame(given, data)
    return parse_array(np.asarray(given), data)


def _list_images(images: Any) -> NDArray[Any]:
    """Make one array of images that may differ in size, or may be paths or Pillow images."""
    if isinstance(images, np.ndarray) and images.ndim > 1:
        return images
    items = []
    for image in images:
        is_picture = isinstance(image, str | bytes | os.PathLike | Image.Image)
        items.append(image if is_picture else np.asarray(image))
    return as_object_array(items)


def _read_data_frame(table: Any, data: ConfigDict) -> RawSplit:
    """Read one split from a pandas table."""
    header = [str(name) for name in table.columns]
    columns = [np.asarray(column) for _, column in table.items()]
    return parse_columns(header, columns, data)
