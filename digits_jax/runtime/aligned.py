"""Arrays that JAX's CPU backend uses in place, where it would copy one of NumPy's own."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_BOUNDARY = 64  # Bytes.


def empty(shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _BOUNDARY, np.uint8)
    return memory[-memory.ctypes.data % _BOUNDARY :][:size].view(dtype).reshape(shape)


def is_aligned(array: NDArray[Any]) -> bool:
    return array.ctypes.data % _BOUNDARY == 0


def joined(blocks: Iterable[NDArray[Any]], rows: int) -> NDArray[Any]:
    """The blocks, of `rows` rows in all, as one array."""
    filled = 0
    for block in blocks:
        if not filled:
            whole = empty((rows, *block.shape[1:]), block.dtype)
        whole[filled : (filled := filled + len(block))] = block
    return whole


def contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """As `np.ascontiguousarray`. If that takes a copy, the copy is aligned."""
    if array.flags.c_contiguous and array.dtype == dtype:
        return array
    copy = empty(array.shape, dtype)
    copy[...] = array
    return copy
