"""Making NumPy arrays that JAX can use on a CPU without copying them.

An array is "aligned" if its memory starts at an address that is a multiple of 64 bytes. JAX uses
an aligned array where it is, and copies any other. NumPy doesn't promise this alignment, so large
arrays such as a data set's images are made here. That saves the time and the memory of a copy.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_ALIGNMENT_BYTES = 64


def empty(shape: Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """Make an aligned array without setting its values, as `np.empty` does.

    Args:
        shape: The array's shape.
        dtype: The type of its elements.

    Returns:
        The new array.
    """
    size_in_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    # Take a little too much memory, and skip the bytes before the first aligned address.
    memory = np.empty(size_in_bytes + _ALIGNMENT_BYTES, np.uint8)
    address = memory.ctypes.data
    start = -address % _ALIGNMENT_BYTES
    return memory[start : start + size_in_bytes].view(dtype).reshape(shape)


def is_aligned(array: NDArray[Any]) -> bool:
    """Check whether JAX can use an array without copying it.

    Args:
        array: Any NumPy array.

    Returns:
        True if its memory starts at a multiple of 64 bytes.
    """
    return array.ctypes.data % _ALIGNMENT_BYTES == 0


def concatenate(blocks: Iterable[NDArray[Any]], rows: int) -> NDArray[Any]:
    """Concatenate arrays along their first axis, into one aligned array.

    The blocks are copied one at a time. If a generator makes them, they are never all in memory.

    Args:
        blocks: One or more arrays, which differ in shape only along their first axis.
        rows: The sum of their lengths.

    Returns:
        An array with `rows` rows.
    """
    start = 0
    for block in blocks:
        if start == 0:  # The first block shows the shape of a row, and the type.
            result = empty((rows, *block.shape[1:]), block.dtype)
        end = start + len(block)
        result[start:end] = block
        start = end
    return result


def contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Store an array row after row with no gaps, as `np.ascontiguousarray` does.

    Args:
        array: Any NumPy array.
        dtype: The type that its elements should have.

    Returns:
        The array itself if it is already stored so and has that type, or else an aligned copy.
    """
    if array.flags.c_contiguous and array.dtype == dtype:
        return array
    copy = empty(array.shape, dtype)
    copy[...] = array
    return copy
