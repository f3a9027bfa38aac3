"""Bringing arrays to one shape and one scale: (images, height, width, channels), 0 to 255."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from digits_jax.data import aligned
from digits_jax.errors import DataError

Pixels = NDArray[np.uint8] | NDArray[np.float32]

_OVERSHOOT = (
    1e-3  # The share of its range that resizing or a change to grey may carry a pixel past.
)
_ROUNDING = 0.15  # How far from its byte a pixel is that was saved as 0 to 1, to three decimals.
_LUMA = np.array([0.2989, 0.5870, 0.1140], np.float32)


def as_images(array: NDArray[Any], where: str, flat_shape: Sequence[int] = ()) -> NDArray[Any]:
    """Flat rows have `flat_shape`, or else are square and grey."""
    if array.size == 0:
        raise DataError(f"{where} holds no images.")
    if array.ndim == 2:
        shape = tuple(flat_shape) or (math.isqrt(array.shape[1]),) * 2
        if math.prod(shape) != array.shape[1]:
            raise DataError(
                f"{where}: rows of {array.shape[1]:,} pixels don't make"
                f" {f'an image of {shape}' if flat_shape else 'a square image'}."
                " Give their shape as config.data.image_shape."
            )
        array = array.reshape(-1, *shape)
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and min(array.shape[1], array.shape[3]) <= 4:
        return array if array.shape[3] <= 4 else array.transpose(0, 2, 3, 1)
    raise DataError(
        f"{where}: shape {array.shape} is not (images, pixels) or (images, height, width), nor"
        " that with up to 4 channels first or last."
    )


def settle_scale(
    arrays: Mapping[str, NDArray[Any]], value_range: Sequence[float] = ()
) -> list[Pixels]:
    """The arrays of one source, by where each is from, as bytes if that loses nothing.

    With no `value_range`, they run from 0 to 255 if any pixel passes 1, and else from 0 to 1.
    """
    black, white = value_range or (0, 255)
    dim = [_brightest(a, where, black, white) <= 1 + _OVERSHOOT for where, a in arrays.items()]
    settled = []
    for array, is_dim in zip(arrays.values(), dim, strict=True):
        # Beside a split of 0 to 255, one of nothing but fractions below 1 is not merely dark.
        unit = is_dim and not value_range and (all(dim) or _as_bytes(array, 0, 1) is None)
        gain = 255 / (1 if unit else white - black)
        if (pixels := _as_bytes(array, black, gain)) is None:
            pixels = aligned.contiguous(array, np.float32)
            pixels = pixels if (black, gain) == (0, 1) else (pixels - black) * gain
        settled.append(pixels)
    return settled


def conformed(images: Pixels, shape: tuple[int, ...]) -> Pixels:
    """The images as grey or colour, and at the size, of `shape`."""
    if images.shape[3] != shape[2]:
        grey = to_grey(images[..., :3])[..., None] if images.shape[3] >= 3 else images[..., :1]
        images = grey.repeat(shape[2], 3)
    if images.shape[1:] != shape:
        parts = (images[rows].astype(np.float32) for rows in blocks(images))
        images = np.concatenate([jax.image.resize(x, (len(x), *shape), "linear") for x in parts])
    return images


def to_grey(images: NDArray[Any]) -> NDArray[np.float32]:
    return np.einsum("nhwc,c->nhw", images, _LUMA)


def blocks(array: NDArray[Any]) -> Iterator[slice]:
    """Runs of rows small enough for their temporary copies to stay in cache."""
    rows = max(1, 2**18 // array[0].size)
    return (slice(start, start + rows) for start in range(0, len(array), rows))


def _as_bytes(array: NDArray[Any], black: float, gain: float) -> Any:
    if array.dtype.kind != "f" and (black, gain) == (0, 1):
        return aligned.contiguous(array, np.uint8)
    whole = aligned.empty(array.shape, np.uint8)
    for rows in blocks(array):
        scaled = (array[rows].astype(np.float32) - black) * gain
        whole[rows] = rounded = scaled.round()
        if abs(scaled - rounded).max() > _ROUNDING:
            return None
    return whole


def _brightest(array: NDArray[Any], where: str, black: float, white: float) -> float:
    if array.dtype.kind not in "buif":
        raise DataError(f"{where}: pixels must be numbers, not {array.dtype}.")
    low, high = black - _OVERSHOOT, white + _OVERSHOOT * (white - black)
    brightest = float(array.max())
    if not (float(array.min()) >= low and brightest <= high):
        place = np.unravel_index(np.argmin((array >= low) & (array <= high)), array.shape)
        raise DataError(
            f"{where}: row {place[0] + 1} of the images has a pixel of {array[place]}."
            f" Pixels must run from {black:g} to {white:g}, or as config.data.value_range says."
        )
    return brightest
