"""Tells the pixels from the label in a table whose columns have no helpful names.

The number of columns gives it away. A table of 785 columns has one more than the 28 x 28 = 784
that a square image needs, so the column at one end must be the label. A second spare column would
be an *index*, which only numbers the rows and always comes first.

A column is referred to by its *position*, which counts from 0 at the left.
"""

import math
from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.readers.columns import LABEL_POSITION_WORDS, Column, is_numeric

# In a table with no more rows than this, even the labels might all be different.
_MAX_ROWS_WITH_DISTINCT_LABELS = 100

# A column is taken for a pixel if it is this strongly correlated with the column beside it, or if
# it equals that column in this share of the rows. In very few rows, a correlation may be chance.
_MIN_CORRELATION = 0.7
_MIN_ROWS_FOR_CORRELATION = 30
_MIN_SHARE_EQUAL = 0.9
_MAX_MAGNITUDE = 1e9  # Values are clipped to this, so that their products can't overflow.


def choose_columns_by_position(
    positions: list[int], columns: Sequence[Column], data: ConfigDict, *, may_guess: bool = False
) -> tuple[list[int], int | None]:
    """Decide from their number and their values which columns hold the pixels and the label.

    Args:
        positions: The positions of the columns to choose among.
        columns: The values of all the table's columns.
        data: The `config.data` section. Its `label` may say which end the label is at, and its
            `image_shape` may say how many pixels an image has. Otherwise images are square.
        may_guess: Whether to take the likelier end if the label could be at either, and not fail.

    Returns:
        The positions of the pixels' columns, and the position of the label's column, which is None
        if the table has no labels.

    Raises:
        ValueError: `data.label` is a column's name, or it is not clear which end is the label.
    """
    if data.label and data.label not in LABEL_POSITION_WORDS:
        raise ValueError("it has no header, so config.data.label must be first, last or none.")

    if data.image_shape:
        num_pixels = math.prod(data.image_shape)
    else:
        num_pixels = math.isqrt(len(positions)) ** 2  # This is the largest square that fits.
    num_spare = len(positions) - num_pixels
    if num_spare in (1, 2) and _is_index(columns[positions[0]], may_be_label=num_spare == 1):
        positions = positions[1:]
        num_spare -= 1

    has_label = data.label in ("first", "last") or (not data.label and num_spare == 1)
    if not has_label or len(positions) < 2:
        return positions, None
    label_end = data.label or _find_label_end(positions, columns, may_guess)
    if label_end == "first":
        return positions[1:], positions[0]
    return positions[:-1], positions[-1]


def _is_index(column: Column, *, may_be_label: bool) -> bool:
    """Tell whether a column only numbers the rows, which it does if no value occurs twice."""
    if column.dtype == object:
        return False
    if may_be_label and len(column) <= _MAX_ROWS_WITH_DISTINCT_LABELS:
        return False
    return len(np.unique(column)) == len(column)


def _find_label_end(positions: list[int], columns: Sequence[Column], may_guess: bool) -> str:
    """Return "first" or "last", for the end of the table that doesn't look like a pixel."""
    first = columns[positions[0]]
    last = columns[positions[-1]]
    first_is_pixel = _looks_like_corner_pixel(first, neighbour=columns[positions[1]])
    last_is_pixel = _looks_like_corner_pixel(last, neighbour=columns[positions[-2]])
    if first_is_pixel != last_is_pixel:
        return "last" if first_is_pixel else "first"
    if not may_guess:
        raise ValueError("its label may be first or last. Say which in config.data.label.")
    # A label takes far fewer different values than a pixel of a photograph does.
    last_has_far_fewer_values = 2 * len(np.unique(last)) < len(np.unique(first))
    return "last" if last_has_far_fewer_values and not last_is_pixel else "first"


def _looks_like_corner_pixel(column: Column, neighbour: Column) -> bool:
    """Tell whether a column is always 0, has fractions, or is much like the column beside it."""
    if not is_numeric(column) or not is_numeric(neighbour):
        return False
    values = _to_finite_floats(column)
    neighbours = _to_finite_floats(neighbour)
    is_blank = not values.any()
    has_fractions = (values != values.round()).any()
    is_mostly_equal = np.mean(values == neighbours) >= _MIN_SHARE_EQUAL
    return bool(is_blank or has_fractions or is_mostly_equal or _are_correlated(values, neighbours))


def _to_finite_floats(column: Column) -> NDArray[np.float64]:
    """Convert a column to floats of a safe size, with 0 for any missing or infinite value."""
    finite = np.nan_to_num(column.astype(float), posinf=0, neginf=0)
    return finite.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)


def _are_correlated(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    """Tell whether two columns clearly rise and fall together."""
    if len(first) < _MIN_ROWS_FOR_CORRELATION:
        return False
    # Correlation is the covariance divided by both standard deviations. Multiplying the other side
    # by them avoids dividing by 0, which is the standard deviation of a constant column.
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    min_covariance = _MIN_CORRELATION * first.std() * second.std()
    return bool(min_covariance > 0 and covariance > min_covariance)
