"""Telling a picture with no digits from one whose digits are too small or too many to find.

The search for digits comes back empty in both cases, but only the first is a true answer. So the
most detailed part of the picture is searched again, close up. If digits appear there, the user gets
an error that says which limit the picture is past.
"""

import numpy as np
from PIL import Image, ImageFilter

from digits_jax.pictures.ink.components import MAX_COMPONENTS
from digits_jax.pictures.ink.digits import find_digits
from digits_jax.pictures.ink.pieces import MIN_DIGIT_HEIGHT
from digits_jax.pictures.style import Ink

_CLOSE_UP_SIDE = 256  # In pixels.
_CELL_SIDE = 32  # The most detailed part is chosen from square cells of this many pixels a side.
_ZOOM = 3  # How many times tiny writing is enlarged.
# Enlarged dust can look like a digit or two, but not like this many in one line.
_MIN_DIGITS_IN_LINE = 3


def check_for_missed_writing(picture: Image.Image, style: Ink, shape: tuple[int, ...]) -> None:
    """Look closely at a picture in which no digit was found, and fail if it does hold writing.

    Args:
        picture: The picture at its full size, upright and in 8-bit grey or colour.
        style: How the model's training digits are drawn.
        shape: The height, width and channels of the model's images.

    Raises:
        ValueError: If the picture has writing that is too small or too dense to read.
    """
    if min(picture.size) <= MIN_DIGIT_HEIGHT:
        return
    centre = _find_most_detailed_place(picture)

    # In a large picture, the writing may be readable in itself, but tiny for the whole picture.
    if max(picture.size) > 2 * _CLOSE_UP_SIDE:
        close_up = _crop_square(picture, centre, _CLOSE_UP_SIDE)
        if find_digits(close_up, style, shape):
            raise ValueError(
                "its writing is too small or too dense for a picture of"
                f" {picture.width:,} x {picture.height:,} pixels. The limit is"
                f" {MAX_COMPONENTS:,} separate patches of ink, each at least a hundredth of the"
                " picture's longer side. Crop it, or cut it into parts."
            )

    # In any picture, the digits may have too few pixels.
    part = _crop_square(picture, centre, _CLOSE_UP_SIDE // _ZOOM)
    enlarged = part.resize((_ZOOM * part.width, _ZOOM * part.height), Image.Resampling.BICUBIC)
    line_numbers = [digit.line for digit in find_digits(enlarged, style, shape)]
    if line_numbers and np.bincount(line_numbers).max() >= _MIN_DIGITS_IN_LINE:
        raise ValueError(
            f"its writing is too small. The limit is a height of {MIN_DIGIT_HEIGHT} pixels for each"
            " digit. Scan or photograph it larger."
        )


def _find_most_detailed_place(picture: Image.Image) -> tuple[int, int]:
    """Find the x and y of the middle of the cell that has the strongest edges."""
    edges = picture.convert("L").filter(ImageFilter.FIND_EDGES)
    inside = edges.crop((1, 1, edges.width - 1, edges.height - 1))  # The filter skips the border.
    cell_means = np.asarray(inside.convert("F").reduce(_CELL_SIDE))
    row, column = np.unravel_index(cell_means.argmax(), cell_means.shape)
    return int((column + 0.5) * _CELL_SIDE), int((row + 0.5) * _CELL_SIDE)


def _crop_square(picture: Image.Image, centre: tuple[int, int], side: int) -> Image.Image:
    """Cut out a square that is centred as near to `centre` as the picture's edges allow."""
    x, y = centre
    width = min(side, picture.width)
    height = min(side, picture.height)
    left = min(max(0, x - width // 2), picture.width - width)
    top = min(max(0, y - height // 2), picture.height - height)
    return picture.crop((left, top, left + width, top + height))
