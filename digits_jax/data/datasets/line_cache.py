"""Keeping a split's lines in one file, so that its pictures are decoded only once.

The file is a NumPy .npz file of plain arrays. That format has a checksum for each array, so damage
is noticed. The file also holds a *key*: a text that changes whenever the lines would.
"""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from digits_jax.data.dataset import RawSplit
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.pictures.text_lines import as_object_array

logger = logging.getLogger(__name__)


def load_or_make(path: Path, key: str, make: Callable[[], RawSplit]) -> RawSplit:
    """Read a split from its cache. If that is missing, damaged or out of date, make it again.

    Args:
        path: The cache's file. If it can't be written, there is only a warning.
        key: A text that stands for all that the split is made from.
        make: A function that makes the split. Its images are lines, and its labels are strings.

    Returns:
        The split.
    """
    try:
        return _read(path, key)
    except DataError as error:
        logger.debug("%s", error)
    split = make()
    try:
        _write(path, key, split)
    except OSError as error:
        reason = error.strerror or error
        logger.warning("Can't write %s: %s. The next run will be as slow to start.", path, reason)
    return split


def _read(path: Path, key: str) -> RawSplit:
    """Read the cache, or raise `DataError` if it can't be used."""
    with explain_read_errors(path), path.open("rb") as file, np.load(file) as arrays:
        if arrays["key"].item() != key:
            raise ValueError("it is out of date.")
        pixels = arrays["pixels"]
        shapes = arrays["shapes"]
        pieces = np.split(pixels, np.cumsum(shapes.prod(axis=1))[:-1])
        lines = [piece.reshape(shape) for piece, shape in zip(pieces, shapes.tolist(), strict=True)]
        return RawSplit(as_object_array(lines), arrays["labels"])


def _write(path: Path, key: str, split: RawSplit) -> None:
    """Write the cache under a temporary name first, so that no run meets half of it."""
    with tempfile.TemporaryDirectory(prefix="caching-", dir=path.parent) as temporary:
        written = Path(temporary, path.name)
        np.savez(
            written,
            key=np.array(key),
            pixels=np.concatenate([line.ravel() for line in split.images]),
            shapes=np.array([line.shape for line in split.images]),
            labels=np.asarray(split.labels),
        )
        written.replace(path)
