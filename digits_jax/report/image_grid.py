"""Laying out many small images as one large picture, in rows and columns.

This needs only NumPy, because `digits-jax predict` and `digits-jax inspect` use it, and importing
Matplotlib would make them slow to start.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_RGB_CHANNELS = 3


def make_image_grid(
    rows: Sequence[NDArray[Any]], cell_height: int, cell_width: int, background: int
) -> NDArray[np.uint8]:
    """Put each image in the top left corner of its own cell of a grid.

    A cell that is larger than its image leaves a gap below the image and to its right.

    Args:
        rows: The images of each row, as `convert_to_rgb` takes them. Rows may differ in length.
        cell_height: The height of a cell in pixels, which is at least that of an image.
        cell_width: The width of a cell in pixels, which is at least that of an image.
        background: The grey level of the gaps and of empty cells, from 0 (black) to 255 (white).

    Returns:
        One colour picture, with the shape (rows * cell_height, columns * cell_width, 3).
    """
    columns = max(len(images) for images in rows)
    shape = (len(rows) * cell_height, columns * cell_width, _RGB_CHANNELS)
    grid = np.full(shape, background, np.uint8)
    for row, images in enumerate(rows):
        _, height, width, _ = images.shape
        top = row * cell_height
        for column, image in enumerate(convert_to_rgb(images)):
            left = column * cell_width
            grid[top : top + height, left : left + width] = image
    return grid


def convert_to_rgb(images: NDArray[Any]) -> NDArray[np.uint8]:
    """Convert images to the form that a screen shows: a byte each for red, green and blue.

    Args:
        images: Grey or colour images from 0 to 255, with the shape (images, height, width,
            channels). A second or a fourth channel is opacity, and is dropped.

    Returns:
        The images, with three channels.
    """
    pixels = images.clip(0, 255).astype(np.uint8)
    if pixels.shape[3] >= _RGB_CHANNELS:
        return pixels[..., :_RGB_CHANNELS]
    return pixels[..., :1].repeat(_RGB_CHANNELS, axis=3)
