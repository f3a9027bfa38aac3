"""Scaling pixels from the range that they are stored in to the range 0 to 255.

Files store black and white as 0 and 255, 0 and 1, -1 and 1, 0 and 16, and in other ways. They
seldom say which, so the range is guessed from the darkest and the brightest pixel.

Some resizing filters carry a few pixels past black or white. That is called overshoot. A slight
overshoot is clipped, and a large one is an error.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError
from digits_jax.pictures.pixels import NUMBER_KINDS, Pixels, split_into_blocks
from digits_jax.runtime import aligned

# The stored values of black and of white. An empty tuple means that they aren't known.
Range = tuple[float, ...]

BYTE_RANGE = (0.0, 255.0)

# A range whose white is above 1 and at most this is called small. Its data has few grey levels.
_LARGEST_SMALL_WHITE = 32
_NEARLY_MINUS_ONE = -0.75  # A pixel below this is no overshoot of 0 to 1, so the range is -1 to 1.

# These three are shares of the range.
_NEGLIGIBLE_OVERSHOOT = 1e-3
_MAX_OVERSHOOT = 0.25
_MAX_WHOLE_NUMBER_OVERSHOOT = 0.1

# Clipping may remove this share of the sum of all pixels. Standardised data, which has a mean of 0
# and a standard deviation of 1, would lose more, and so it is refused.
_MAX_CLIPPED_SHARE = 0.15
# A byte that was saved in the range 0 to 1, to three decimals, comes back within this of its value.
_MAX_ROUNDING_ERROR = 0.15


def scale_pixels(
    array: NDArray[Any], where: str, stated: Sequence[float] = (), usual: Sequence[float] = ()
) -> tuple[Pixels, Range]:
    """Scale images to run from 0 to 255, and clip any slight overshoot.

    Args:
        array: The images, as they are stored.
        where: Their name in messages.
        stated: The values of black and of white, if the user gave them.
        usual: A range to prefer if the values fit in it, since dark images may not reach white.

    Returns:
        The scaled images, and the range that they were stored in. The images are bytes if that
        loses nothing, and otherwise 32-bit floats.

    Raises:
        DataError: The pixels aren't numbers, or some are NaN or far outside the range.
    """
    if array.dtype.kind not in NUMBER_KINDS:
        raise DataError(f"{where}: pixels must be numbers, not {array.dtype}.")
    darkest = float(array.min())
    brightest = float(array.max())
    black, white = stated or _guess_range(darkest, brightest, array.dtype, usual)

    margin = _NEGLIGIBLE_OVERSHOOT * (white - black)
    fits = black - _NEGLIGIBLE_OVERSHOOT <= darkest and brightest <= white + margin
    if not fits:
        overshoot = max(black - darkest, brightest - white)
        array = _clip_overshoot(array, where, overshoot, (black, white))

    gain = 255 / (white - black)
    pixels: Pixels | None = _scale_to_bytes(array, black, gain)
    if pixels is None:
        pixels = _scale_to_floats(array, black, gain)
    return pixels, (float(black), float(white))


def is_small_range(value_range: Range) -> bool:
    """Decide whether a range is one with few grey levels, such as 0 to 16.

    Args:
        value_range: The range. It may be empty.

    Returns:
        True if its white is above 1 and at most 32.
    """
    return bool(value_range) and 1 < value_range[1] <= _LARGEST_SMALL_WHITE


def _guess_range(
    darkest: float, brightest: float, dtype: np.dtype[Any], usual: Sequence[float]
) -> Range:
    """Guess the values of black and of white from the darkest and the brightest pixel."""
    if not math.isfinite(darkest + brightest):
        return BYTE_RANGE  # Any range will do, since `_clip_overshoot` refuses such pixels.
    if brightest <= 1 + _MAX_OVERSHOOT:
        if darkest < _NEARLY_MINUS_ONE and brightest > 0:
            return -1, 1
        return 0, 1
    if usual and brightest <= usual[1] * (1 + _NEGLIGIBLE_OVERSHOOT):
        return tuple(usual)
    if brightest <= _LARGEST_SMALL_WHITE:
        return 0, _round_up_to_power_of_two(brightest / (1 + _MAX_WHOLE_NUMBER_OVERSHOOT))
    # Scanners and cameras store up to 16 bits a pixel. With 12 bits, for example, white is 4095.
    has_more_than_8_bits = dtype == np.uint16 and brightest > 2 * 255
    has_16_bits = 2**15 < brightest < 2**16
    if has_more_than_8_bits or has_16_bits:
        return 0, _round_up_to_power_of_two(brightest + 1) - 1
    return BYTE_RANGE


def _round_up_to_power_of_two(value: float) -> float:
    """Give the smallest power of two that is at least `value`."""
    return 2 ** math.ceil(math.log2(value))


def _clip_overshoot(
    array: NDArray[Any], where: str, overshoot: float, value_range: Range
) -> NDArray[Any]:
    """Clip the pixels to the range, or raise `DataError` if they pass it more than slightly."""
    black, white = value_range
    allowed = _MAX_WHOLE_NUMBER_OVERSHOOT if overshoot.is_integer() else _MAX_OVERSHOOT
    margin = allowed * (white - black)
    # Every comparison with NaN is false, so written in this way NaN counts as outside too.
    outside = ~((array >= black - margin) & (array <= white + margin))
    if not outside.any():
        values = array.astype(np.float32)
        clipped = values.clip(black, white)
        if abs(values - clipped).sum() <= _MAX_CLIPPED_SHARE * abs(values - black).sum():
            return clipped
        outside = values != clipped
    first_outside = np.unravel_index(outside.argmax(), array.shape)
    raise DataError(
        f"{where}: row {first_outside[0] + 1} of the images has a pixel of {array[first_outside]}."
        f" Pixels must run from {black:g} to {white:g}, or as config.data.value_range says."
    )


def _scale_to_bytes(array: NDArray[Any], black: float, gain: float) -> NDArray[np.uint8] | None:
    """Scale the pixels to bytes, or give None if some would fall between two whole numbers."""
    if array.dtype.kind != "f" and black == 0 and gain == 1:
        return aligned.contiguous(array, np.uint8)
    pixels = aligned.empty(array.shape, np.uint8)
    for rows in split_into_blocks(array):
        scaled = (array[rows].astype(np.float32) - black) * gain
        rounded = scaled.round()
        pixels[rows] = rounded
        if abs(scaled - rounded).max() > _MAX_ROUNDING_ERROR:
            return None
    return pixels


def _scale_to_floats(array: NDArray[Any], black: float, gain: float) -> NDArray[np.float32]:
    """Scale the pixels as 32-bit floats."""
    pixels = aligned.contiguous(array, np.float32)
    if black == 0 and gain == 1:
        return pixels
    return (pixels - black) * gain
