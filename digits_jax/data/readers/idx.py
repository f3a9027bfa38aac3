"""MNIST's own format: a big-endian header, then bytes."""

import math
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import open_bytes, refuse_oversize
from digits_jax.data.readers.names import labels_beside
from digits_jax.errors import reading
from digits_jax.runtime import aligned


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    if (images := read_idx(path)).ndim == 1:
        raise ValueError("it holds labels. Name the file of images, with this one beside it.")
    if not (beside := labels_beside(path)):
        return {"train": RawSplit(images, None)}
    with reading(beside):
        return {"train": RawSplit(images, read_idx(beside))}


def read_idx(path: Path) -> NDArray[np.uint8]:
    with open_bytes(path) as file:
        if len(start := file.read(4)) < 4 or start[:3] != b"\0\0\x08":
            raise ValueError("it doesn't start as an IDX file of bytes does.")
        shape = np.frombuffer(file.read(4 * start[3]), ">u4", start[3]).tolist()
        refuse_oversize(size := math.prod(shape))
        array = aligned.empty([size], np.uint8)
        parts = (array[start : start + 2**20].data for start in range(0, size, 2**20))
        if (found := sum(map(file.readinto, parts))) < size or file.read(1):
            amount = f"only {found:,}" if found < size else "more"
            raise ValueError(f"its header promises {size:,} bytes, {shape}, but {amount} follow.")
    return array.reshape(shape)
