"""Telling a table of flat images from one grey picture.

A flat image has all its pixels in one row, so a 28 x 28 image is a row of 784 numbers. A table of
such rows has two axes, and so has a single grey picture. The shape alone may not say which of the
two a user has given to `predict`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import NUMBER_KINDS

_MIN_IMAGE_SIDE = 6  # In pixels.
_MIN_PICTURE_HEIGHT = 8  # An array with fewer rows than this can't be a picture.
_SAMPLE_ROWS = 512

# In a table, pixels that are one image's width apart must have at least this correlation, and it
# must exceed the correlation between neighbouring rows by the margin.
_MIN_CORRELATION = 0.2
_CORRELATION_MARGIN = 0.05


def holds_flat_images(array: NDArray[Any], stated_shape: Sequence[int] = ()) -> bool:
    """Decide whether each row of an array is a whole image, perhaps with one number for its label.

    Args:
        array: An array with two axes.
        stated_shape: The shape of one image, if the user gave it. Otherwise images must be square.

    Returns:
        True for a table of flat images, and False for one picture.
    """
    row_count, row_length = array.shape
    if stated_shape:
        label_columns = row_length - math.prod(stated_shape)
        return label_columns in (0, 1)
    square = _find_square_shape(row_length)
    if square is None:
        return False
    is_numeric = array.dtype.kind in NUMBER_KINDS
    if row_count < _MIN_PICTURE_HEIGHT or not is_numeric:
        return True
    side, channels = square
    return _correlates_like_a_table(array, side, channels)


def _find_square_shape(row_length: int) -> tuple[int, int] | None:
    """Find the side and the channels of a square image that fits such a row, if there is one."""
    for channels in (1, 3):
        for label_columns in (0, 1):
            side = math.isqrt(max(row_length - label_columns, 0) // channels)
            if side >= _MIN_IMAGE_SIDE and channels * side**2 + label_columns == row_length:
                return side, channels
    return None


def _correlates_like_a_table(array: NDArray[Any], side: int, channels: int) -> bool:
    """Decide whether a value is more like the one `side` pixels to its right than the one below.

    In a picture, a pixel is most like the one in the next row. In a table, that one belongs to
    another image, and the pixel that really is below it lies one image's width along the same row.
    """
    start = max(0, (len(array) - _SAMPLE_ROWS) // 2)
    rows = array[start : start + _SAMPLE_ROWS].astype(np.float32)
    rows -= rows.mean(axis=0)
    variance = np.mean(rows**2)
    covariance_down = np.mean(rows[1:] * rows[:-1])
    # The channels may be stored one after another, or together for each pixel.
    widths = (side, side * channels)
    covariance_along = max(np.mean(rows[:, width:] * rows[:, :-width]) for width in widths)
    return bool(
        covariance_along > covariance_down + _CORRELATION_MARGIN * variance
        and covariance_along > _MIN_CORRELATION * variance
    )
