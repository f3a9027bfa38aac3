"""Bringing arrays to one shape and one scale: (images, height, width, channels), 0 to 255."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError

Pixels = NDArray[np.uint8] | NDArray[np.float32]

_ROUNDING = 1e-3  # How far resizing or a change to grey may carry a pixel past its range.


def as_images(array: NDArray[Any], where: str) -> NDArray[Any]:
    """Flat rows are read as square grey images."""
    if array.size == 0:
        raise DataError(f"{where} holds no images.")
    if array.ndim == 2 and (side := math.isqrt(array.shape[1])) ** 2 == array.shape[1]:
        return array.reshape(-1, side, side, 1)
    if array.ndim == 2:
        raise DataError(f"{where}: rows of {array.shape[1]} pixels don't make a square image.")
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and array.shape[-1] <= 4:
        return array
    raise DataError(
        f"{where}: shape {array.shape} is not (images, pixels), (images, height, width)"
        " or (images, height, width, channels)."
    )


def settle_scale(arrays: Sequence[NDArray[Any]], where: str) -> list[Pixels]:
    """Pixels that never pass 1 in any of the arrays run from 0 to 1, and others from 0 to 255."""
    brightest = max(_brightest(array, where) for array in arrays)
    stored: list[NDArray[Any]] = [
        np.ascontiguousarray(array, np.uint8 if _whole(array) else np.float32) for array in arrays
    ]
    return stored if brightest > 1 + _ROUNDING else [array * 255 for array in stored]


def _whole(array: NDArray[Any]) -> bool:
    """The first image alone rules out most arrays of fractions."""
    parts = (array[:1], array) if array.dtype.kind == "f" else ()
    return all(np.array_equal(part, np.round(part)) for part in parts)


def _brightest(array: NDArray[Any], where: str) -> float:
    if array.dtype.kind not in "buif":
        raise DataError(f"{where}: pixels must be numbers, not {array.dtype}.")
    low, high = -_ROUNDING, 255 * (1 + _ROUNDING)
    brightest = float(array.max())
    if not (float(array.min()) >= low and brightest <= high):
        place = np.unravel_index(np.argmin((array >= low) & (array <= high)), array.shape)
        raise DataError(
            f"{where}: image {place[0] + 1} has a pixel of {array[place]}."
            " Pixels must run from 0 to 255, or from 0 to 1."
        )
    return brightest
