"""Bringing pixels from the range that they are stored in to 0 to 255."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError
from digits_jax.pictures.pixels import Pixels, blocks
from digits_jax.runtime import aligned

Range = tuple[float, ...]  # The values of black and of white.

BYTES = (0.0, 255.0)
LARGEST_SMALL_WHITE = 32  # Data that stays below this has few grey levels, such as 0 to 16.

# Resizing carries some pixels past black or white. These are shares of the range.
_NEGLIGIBLE, _WHOLE_OVERSHOOT, _OVERSHOOT = 1e-3, 0.1, 0.25
_MOST_CLIPPED = 0.15  # The share of all the pixels' values. Standardised data would lose more.
_ROUNDING = 0.15  # How far from its byte a pixel is that was saved as 0 to 1, to three decimals.


def to_pixels(
    array: NDArray[Any], where: str, stated: Sequence[float] = (), usual: Sequence[float] = ()
) -> tuple[Pixels, Range]:
    """Scale images to run from 0 to 255, and clip any slight overshoot.

    Args:
        array: The images, as they are stored.
        where: Their file, for messages.
        stated: The values of black and white, if the user has said them.
        usual: A range to prefer if the values fit it, since dark images may not reach white.

    Returns:
        The images, as bytes if that loses nothing, and the range that they were stored in.
    """
    if array.dtype.kind not in "buif":
        raise DataError(f"{where}: pixels must be numbers, not {array.dtype}.")
    low, high = float(array.min()), float(array.max())
    black, white = stated or _range_of(low, high, array.dtype, usual)
    margin = _NEGLIGIBLE * (white - black)
    if not (black - _NEGLIGIBLE <= low and high <= white + margin):
        array = _clipped(array, where, max(black - low, high - white), (black, white))
    gain = 255 / (white - black)
    if (pixels := _as_bytes(array, black, gain)) is None:
        pixels = aligned.contiguous(array, np.float32)
        pixels = pixels if (black, gain) == (0, 1) else (pixels - black) * gain
    return pixels, (float(black), float(white))


def _range_of(low: float, high: float, dtype: np.dtype[Any], usual: Sequence[float]) -> Range:
    """The usual range for images whose darkest and brightest pixels are `low` and `high`."""
    if not math.isfinite(low + high):
        return BYTES
    if high <= 1 + _OVERSHOOT:
        return (-1, 1) if low < -0.75 and high > 0 else (0, 1)
    if usual and high <= usual[1] * (1 + _NEGLIGIBLE):
        return tuple(usual)
    if high <= LARGEST_SMALL_WHITE:
        return 0, 2 ** math.ceil(math.log2(high / (1 + _WHOLE_OVERSHOOT)))
    if (dtype == np.uint16 and high > 2 * 255) or 2**15 < high < 2**16:
        return 0, 2 ** math.ceil(math.log2(high + 1)) - 1
    return BYTES


def _clipped(array: NDArray[Any], where: str, overshoot: float, limits: Range) -> NDArray[Any]:
    """The array within its limits. If it passes them more than slightly, that is an error."""
    black, white = limits
    allowed = _WHOLE_OVERSHOOT if overshoot.is_integer() else _OVERSHOOT
    margin = allowed * (white - black)
    outside = ~((array >= black - margin) & (array <= white + margin))  # NaN is outside too.
    if not outside.any():
        values = array.astype(np.float32)
        clipped = values.clip(black, white)
        if abs(values - clipped).sum() <= _MOST_CLIPPED * abs(values - black).sum():
            return clipped
        outside = values != clipped
    place = np.unravel_index(outside.argmax(), array.shape)
    raise DataError(
        f"{where}: row {place[0] + 1} of the images has a pixel of {array[place]}."
        f" Pixels must run from {black:g} to {white:g}, or as config.data.value_range says."
    )


def _as_bytes(array: NDArray[Any], black: float, gain: float) -> Any:
    """The scaled array as bytes, or None if it has values between them."""
    if array.dtype.kind != "f" and (black, gain) == (0, 1):
        return aligned.contiguous(array, np.uint8)
    whole = aligned.empty(array.shape, np.uint8)
    for rows in blocks(array):
        scaled = (array[rows].astype(np.float32) - black) * gain
        whole[rows] = rounded = scaled.round()
        if abs(scaled - rounded).max() > _ROUNDING:
            return None
    return whole
