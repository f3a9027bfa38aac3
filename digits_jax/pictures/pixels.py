"""Bringing arrays to one shape: (images, height, width, channels)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError
from digits_jax.runtime import aligned
from digits_jax.runtime.precision import in_32_bits

Pixels = NDArray[np.uint8] | NDArray[np.float32]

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


def without_opacity(images: Pixels) -> Pixels:
    """Images with a second or fourth channel of opacity, as a picture viewer would show them.

    They are laid on white, or on black if their ink is pale, as picture files are.
    """
    if images.shape[3] not in (2, 4):
        return images
    shown = aligned.empty((*images.shape[:3], images.shape[3] - 1), images.dtype)
    for rows in blocks(images):
        block = images[rows].astype(np.float32)
        colour, opacity = block[..., :-1], block[..., -1:] / 255
        solid = opacity[..., 0] > opacity.max((1, 2, 3))[:, None, None] / 2
        darkest = np.where(solid, grey_levels(colour), 255).min((1, 2))
        pale = (darkest > 127) & solid.any((1, 2))
        paper = np.where(pale, 0, 255)[:, None, None, None]
        blended = colour * opacity + paper * (1 - opacity)
        shown[rows] = blended.round() if images.dtype == np.uint8 else blended
    return shown


def transposed(images: Pixels) -> Pixels:
    """Each image with its rows and columns exchanged."""
    return aligned.contiguous(images.swapaxes(1, 2), images.dtype)


@in_32_bits()
def convert_to_shape(images: Pixels, shape: tuple[int, ...]) -> Pixels:
    """The images as grey or colour, and at the size, of `shape`."""
    if images.shape[3] != shape[2]:
        converted = aligned.empty((*images.shape[:3], shape[2]), images.dtype)
        for rows in blocks(images):
            grey = grey_levels(images[rows])[..., None]
            # Rounding makes a grey image in three channels exactly itself again.
            converted[rows] = grey.round() if images.dtype == np.uint8 else grey
        images = converted
    if images.shape[1:] != shape:
        parts = (images[rows].astype(np.float32) for rows in blocks(images))
        images = np.concatenate([jax.image.resize(x, (len(x), *shape), "linear") for x in parts])
    return images


def to_grey(images: NDArray[Any]) -> NDArray[np.float32]:
    """Like `grey_levels`, but slower. `svhn_grey` is defined by this one's exact rounding."""
    return np.einsum("nhwc,c->nhw", images, _LUMA)


def grey_levels(images: NDArray[Any]) -> NDArray[np.float32]:
    """Images with any number of channels as (images, height, width). Opacity is left out."""
    if images.shape[3] < 3:
        return images[..., 0].astype(np.float32)
    return (images[..., :3].astype(np.float32).reshape(-1, 3) @ _LUMA).reshape(images.shape[:3])


def corner_level(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each image's background, as the median of its four corners."""
    corners = np.sort(grey[:, [0, 0, -1, -1], [0, -1, 0, -1]], axis=1)
    return (corners[:, 1] + corners[:, 2]) / 2


def blocks(array: NDArray[Any]) -> Iterator[slice]:
    """Runs of rows small enough for their temporary copies to stay in cache."""
    rows = max(1, 2**18 // math.prod(array.shape[1:]))
    return (slice(start, start + rows) for start in range(0, len(array), rows))
