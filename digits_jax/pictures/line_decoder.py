"""Turning a picture into a line: scaling it to a reader's height, in its own proportions.

Training, scoring and predicting all do that here, so a reader always sees a picture the same way.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.pictures.decoder import decode_to_size, drop_equal_channels, read_upright_size
from digits_jax.pictures.pixels import grey_levels
from digits_jax.pictures.text_lines import (
    FRAME_WIDTH,
    MAX_WIDTH,
    MIN_WIDTH,
    Lines,
    as_object_array,
)

Line = NDArray[np.uint8]  # Its shape is (height, width, channels).


def choose_line_width(size: tuple[int, int], line_height: int) -> int:
    """Work out how wide a picture is as a line.

    Args:
        size: The picture's own width and height.
        line_height: The height that it is scaled to.

    Returns:
        Its scaled width, rounded up to a whole number of frames and to at least `MIN_WIDTH`.

    Raises:
        ValueError: That is more than `MAX_WIDTH`.
    """
    width, height = size
    frames = math.ceil(width * line_height / (height * FRAME_WIDTH))
    if frames * FRAME_WIDTH > MAX_WIDTH:
        raise ValueError(
            f"it is {width:,} pixels wide and {height:,} high, and a line may be at most"
            f" {MAX_WIDTH / line_height:.0f} times as wide as it is high. Cut it into pieces."
        )
    return max(MIN_WIDTH, frames * FRAME_WIDTH)


def decode_line(picture: Image.Image, height: int) -> Line:
    """Make a line of a picture. Any margin that it needs has the colour of its border.

    Args:
        picture: An open picture.
        height: The line's height.

    Returns:
        The line. It has one channel if the picture is grey, and otherwise three.

    Raises:
        ValueError: The picture is too wide, or can't be decoded.
    """
    width = choose_line_width(read_upright_size(picture), height)
    return drop_equal_channels(decode_to_size(picture, (width, height)))


def convert_array_to_line(pixels: NDArray[Any], height: int) -> Line:
    """Make a line of an array, just as `decode_line` would if the array were saved as a picture.

    Args:
        pixels: Values from 0 to 255, of shape (height, width, channels).
        height: The line's height.

    Returns:
        The line.

    Raises:
        ValueError: The image is too wide.
    """
    if pixels.dtype != np.uint8:
        pixels = pixels.round().astype(np.uint8)
    is_grey = pixels.shape[2] == 1
    return decode_line(Image.fromarray(pixels[..., 0] if is_grey else pixels), height)


def convert_channels(lines: Lines, channels: int) -> Lines:
    """Make lines grey, or give grey ones three equal channels.

    Args:
        lines: Lines that each have one channel or three.
        channels: The number of channels that they should all have.

    Returns:
        The lines. No pixels are copied, except to turn colour into grey.
    """

    def convert(line: Line) -> Line:
        if line.shape[2] == channels:
            return line
        if channels == 1:
            return grey_levels(line[None])[0, ..., None].round().astype(np.uint8)
        return np.broadcast_to(line, (*line.shape[:2], channels))

    return as_object_array([convert(line) for line in lines])
