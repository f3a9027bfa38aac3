"""Bringing NumPy arrays of images to one shape: (images, height, width, channels).

An image with one channel is grey, and one with three is red, green and blue. A second or a fourth
channel is opacity, from 0 for transparent to 255 for solid.

New arrays are made with `runtime.aligned`, so that JAX can use them without copying them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError
from digits_jax.ops.images import PICTURE_GREY_WEIGHTS, convert_to_grey, resize_images
from digits_jax.runtime import aligned
from digits_jax.runtime.precision import in_32_bits

# Images whose pixels run from 0 (black) to 255 (white).
Pixels = NDArray[np.uint8] | NDArray[np.float32]

# Red, green, blue and opacity. An image's axis that is longer than this is its height or width.
MAX_CHANNELS = 4
NUMBER_KINDS = "buif"  # NumPy's letters for boolean, unsigned, integer and float types.
_MID_GREY = 127  # Ink is pale if all of it is brighter than this.
_VALUES_PER_BLOCK = 2**18  # In float32 this is a megabyte, which fits in the processor's cache.


def as_images(array: NDArray[Any], where: str, flat_shape: Sequence[int] = ()) -> NDArray[Any]:
    """Rearrange an array of images, in any of the usual layouts, to put the channels last.

    Args:
        array: The images. Each is a flat row of pixels, or has the shape (height, width), or has
            that shape with up to four channels first or last.
        where: The name of the array or its file, for error messages.
        flat_shape: The shape of one image, if they are flat rows. By default they are taken to be
            square and grey.

    Returns:
        The same values, with the shape (images, height, width, channels).

    Raises:
        DataError: If the array is empty, or its shape is none of those above.
    """
    if array.size == 0:
        raise DataError(f"{where} holds no images.")
    if array.ndim == 2:
        array = _unflatten(array, where, flat_shape)
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and array.shape[3] <= MAX_CHANNELS:
        return array
    if array.ndim == 4 and array.shape[1] <= MAX_CHANNELS:
        return array.transpose(0, 2, 3, 1)
    raise DataError(
        f"{where}: shape {array.shape} is not (images, pixels) or (images, height, width), nor"
        f" that with up to {MAX_CHANNELS} channels first or last."
    )


def remove_opacity(images: Pixels) -> Pixels:
    """Remove the opacity channel, by laying each image on a background as a picture viewer does.

    As for picture files, the background is white, or black if the image's ink is pale.

    Args:
        images: Images with any number of channels.

    Returns:
        Images with one channel or three, in the same dtype. If they had no opacity, they are
        returned as they are.
    """
    count, height, width, channels = images.shape
    if channels not in (2, 4):
        return images
    opaque = aligned.empty((count, height, width, channels - 1), images.dtype)
    for rows in split_into_blocks(images):
        block = images[rows].astype(np.float32)
        colour = block[..., :-1]
        opacity = block[..., -1:] / 255
        background = np.where(_has_pale_ink(colour, opacity), 0, 255)[:, None, None, None]
        blended = colour * opacity + background * (1 - opacity)
        opaque[rows] = round_for_dtype(blended, images.dtype)
    return opaque


def transpose_images(images: Pixels) -> Pixels:
    """Exchange the rows and the columns of each image.

    Args:
        images: An array of shape (images, height, width, channels).

    Returns:
        An array of shape (images, width, height, channels).
    """
    return aligned.contiguous(images.swapaxes(1, 2), images.dtype)


@in_32_bits()
def convert_to_shape(images: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Convert images between grey and colour, and resize them, so that each has a given shape.

    Args:
        images: An array of shape (images, height, width, channels).
        shape: The height, width and channels that each image should have.

    Returns:
        The converted images, which are float32 if they were resized. Images that already have the
        shape are returned as they are.
    """
    height, width, channels = shape
    if images.shape[3] != channels:
        converted = aligned.empty((*images.shape[:3], channels), images.dtype)
        for rows in split_into_blocks(images):
            grey = convert_to_grey(images[rows], PICTURE_GREY_WEIGHTS)
            # The grey goes into every channel. Thanks to the rounding, a grey image that was
            # stored in three channels gets exactly its own values back.
            converted[rows] = round_for_dtype(grey, images.dtype)
        images = converted
    if images.shape[1:3] != (height, width):
        resized = [resize_images(images[rows], height, width) for rows in split_into_blocks(images)]
        images = np.concatenate(resized)
    return images


def grey_levels(images: NDArray[Any]) -> NDArray[np.float32]:
    """Compute the grey level of every pixel. Opacity is ignored.

    Args:
        images: An array of shape (images, height, width, channels).

    Returns:
        An array of shape (images, height, width).
    """
    return convert_to_grey(images, PICTURE_GREY_WEIGHTS)[..., 0]


def estimate_background(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate each image's background, as the median of its four corner pixels.

    Args:
        grey: An array of shape (images, height, width).

    Returns:
        One grey level for each image.
    """
    corner_rows = [0, 0, -1, -1]
    corner_columns = [0, -1, 0, -1]
    corners = np.sort(grey[:, corner_rows, corner_columns], axis=1)
    return (corners[:, 1] + corners[:, 2]) / 2


def round_for_dtype(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Round values that are about to be stored as bytes, since storing would cut off the fraction.

    Args:
        values: Pixels in floating point.
        dtype: The dtype of the array that they will be stored in.

    Returns:
        The values, rounded if `dtype` is uint8 and otherwise unchanged.
    """
    return values.round() if dtype == np.uint8 else values


def split_into_blocks(array: NDArray[Any]) -> Iterator[slice]:
    """Split an array along its first axis into blocks that fit in the processor's cache.

    NumPy makes a temporary array for each step of a calculation. Working on a block at a time keeps
    those small, which is faster and takes less memory.

    Args:
        array: Any array, such as a batch of images.

    Returns:
        A slice for each block, in order.
    """
    values_per_row = math.prod(array.shape[1:])
    block_size = max(1, _VALUES_PER_BLOCK // values_per_row)
    return (slice(start, start + block_size) for start in range(0, len(array), block_size))


def _unflatten(rows: NDArray[Any], where: str, flat_shape: Sequence[int]) -> NDArray[Any]:
    """Reshape each flat row to `flat_shape`, or to a square if that is empty."""
    pixel_count = rows.shape[1]
    if flat_shape:
        shape = tuple(flat_shape)
        description = f"an image of {shape}"
    else:
        side = math.isqrt(pixel_count)
        shape = (side, side)
        description = "a square image"
    if math.prod(shape) != pixel_count:
        raise DataError(
            f"{where}: rows of {pixel_count:,} pixels don't make {description}."
            " Give their shape as config.data.image_shape."
        )
    return rows.reshape(-1, *shape)


def _has_pale_ink(colour: NDArray[np.float32], opacity: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell for each image whether all its ink is pale. Ink is its more opaque pixels."""
    highest_opacity = opacity.max(axis=(1, 2, 3))
    is_ink = opacity[..., 0] > highest_opacity[:, None, None] / 2
    darkest_ink = np.where(is_ink, grey_levels(colour), 255).min(axis=(1, 2))
    return (darkest_ink > _MID_GREY) & is_ink.any(axis=(1, 2))
