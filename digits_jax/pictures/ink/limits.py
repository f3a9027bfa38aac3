"""Telling a picture that holds no digit from one whose digits are too small or too many to find."""

import numpy as np
from PIL import Image, ImageFilter

from digits_jax.pictures.ink.components import MAX_MARKS
from digits_jax.pictures.ink.digits import find_digits
from digits_jax.pictures.ink.layout import SHORTEST
from digits_jax.pictures.style import Ink

_CLOSE_UP = 256  # Pixels on a side.
_CELL = 32
_ZOOM = 3
_A_NUMBER = 3  # So many marks in a line are not dust.


def refuse_missed_writing(picture: Image.Image, style: Ink, shape: tuple[int, ...]) -> None:
    """Raise `ValueError` if a picture in which no digit was found shows some when seen up close.

    `picture` is at its full size, and `style` and `shape` are as for `find_digits`.
    """
    if min(picture.size) <= SHORTEST:
        return
    centre = _busiest_place(picture)
    size = f"{picture.width:,} x {picture.height:,} pixels"
    if max(picture.size) > 2 * _CLOSE_UP:
        found = find_digits(_around(picture, centre, _CLOSE_UP), style, shape)
        if found:
            raise ValueError(
                f"its writing is too small or too dense for a picture of {size}. The limit is"
                f" {MAX_MARKS:,} marks, each at least a hundredth of the picture's longer side."
                " Crop it, or cut it into parts."
            )
    part = _around(picture, centre, _CLOSE_UP // _ZOOM)
    enlarged = part.resize((_ZOOM * part.width, _ZOOM * part.height), Image.Resampling.BICUBIC)
    lines = [digit.line for digit in find_digits(enlarged, style, shape)]
    if lines and np.bincount(lines).max() >= _A_NUMBER:
        raise ValueError(
            f"its writing is too small. The limit is a height of {SHORTEST} pixels for each digit."
            " Scan or photograph it larger."
        )


def _busiest_place(picture: Image.Image) -> tuple[int, int]:
    """The middle of the cell with the strongest edges, as across and down."""
    edges = picture.convert("L").filter(ImageFilter.FIND_EDGES)
    inside = edges.crop((1, 1, edges.width - 1, edges.height - 1))  # The filter skips the border.
    cells = np.asarray(inside.convert("F").reduce(_CELL))
    down, across = np.unravel_index(cells.argmax(), cells.shape)
    return int((across + 0.5) * _CELL), int((down + 0.5) * _CELL)


def _around(picture: Image.Image, centre: tuple[int, int], side: int) -> Image.Image:
    """A square part of the picture, as near to `centre` as its edges allow."""
    width, height = min(side, picture.width), min(side, picture.height)
    left = min(max(0, centre[0] - width // 2), picture.width - width)
    top = min(max(0, centre[1] - height // 2), picture.height - height)
    return picture.crop((left, top, left + width, top + height))
