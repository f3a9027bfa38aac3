"""Reads IDX files, the format in which the MNIST data set is published.

An IDX file holds one array. It starts with two zero bytes, a byte for the type of the values, and a
byte for the number of axes. The length of each axis follows, and then the values themselves.
Images and labels are in separate files.
"""

import math
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.label_files import find_label_file
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.opening import open_bytes
from digits_jax.errors import explain_read_errors
from digits_jax.runtime import aligned

_FILE_START = b"\0\0\x08"  # The type 8 means unsigned bytes, which is the only type that is read.
_AXIS_LENGTH_TYPE = np.dtype(">u4")  # Four bytes, with the most significant first.
_BYTES_PER_READ = 2**20  # Reading in pieces stops gzip from making a second copy of all the data.


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read an IDX file of images, and the file of their labels if there is one beside it.

    Args:
        path: The file of images.
        data: The `config.data` section of the config. Every reader takes it, but IDX leaves
            nothing to choose.

    Returns:
        One split, called `train`.

    Raises:
        ValueError: The file is damaged, or holds labels and not images.
        DataError: The file of labels is damaged.
    """
    images = read_idx(path)
    if images.ndim == 1:
        raise ValueError("it holds labels. Name the file of images, with this one beside it.")
    labels = None
    label_file = find_label_file(path)
    if label_file is not None:
        with explain_read_errors(label_file):
            labels = read_idx(label_file)
    return {"train": RawSplit(images, labels)}


def read_idx(path: Path) -> NDArray[np.uint8]:
    """Read the array in one IDX file.

    Args:
        path: The file, which may be compressed with gzip.

    Returns:
        The array, in memory that JAX can use without copying it.

    Raises:
        ValueError: It is not an IDX file of bytes, or its length doesn't match its header.
    """
    with open_bytes(path) as file:
        start = file.read(4)
        if len(start) < 4 or not start.startswith(_FILE_START):
            raise ValueError("it doesn't start as an IDX file of bytes does.")
        num_axes = start[3]
        shape_bytes = file.read(num_axes * _AXIS_LENGTH_TYPE.itemsize)
        shape = np.frombuffer(shape_bytes, _AXIS_LENGTH_TYPE, num_axes).tolist()
        size = math.prod(shape)
        check_size(size)

        array = aligned.empty([size], np.uint8)
        num_read = 0
        for offset in range(0, size, _BYTES_PER_READ):
            num_read += file.readinto(array[offset : offset + _BYTES_PER_READ].data)
        if num_read < size or file.read(1):
            amount = f"only {num_read:,}" if num_read < size else "more"
            raise ValueError(f"its header promises {size:,} bytes, {shape}, but {amount} follow.")
    return array.reshape(shape)
