"""Telling a table with an image in each row from one grey picture. Both have two axes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_SIDE = 6
_FEW_ROWS = 8  # No picture is so low.
_SAMPLE = 512


def holds_flat_images(array: NDArray[Any], stated_shape: Sequence[int] = ()) -> bool:
    """Whether each row of `array` is a square image or one of `stated_shape`, maybe with a label.

    In a picture, a pixel is most like the one below it. In a table that pixel belongs to another
    image, and the pixel that really is below it lies one image's width further along the row.
    """
    count, length = array.shape
    if stated_shape:
        return length - math.prod(stated_shape) in (0, 1)
    for channels, spare in ((1, 0), (1, 1), (3, 0), (3, 1)):
        side = math.isqrt(max(length - spare, 0) // channels)
        if side >= _LEAST_SIDE and channels * side**2 + spare == length:
            break
    else:
        return False
    if count < _FEW_ROWS or array.dtype.kind not in "buif":
        return True
    start = max(0, (count - _SAMPLE) // 2)
    rows = array[start : start + _SAMPLE].astype(np.float32)
    rows -= rows.mean(0)
    variance = np.mean(rows**2)
    below = np.mean(rows[1:] * rows[:-1])
    along = max(np.mean(rows[:, n:] * rows[:, :-n]) for n in (side, side * channels))
    return bool(along > below + 0.05 * variance and along > 0.2 * variance)
