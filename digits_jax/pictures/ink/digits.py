"""The digits in a picture, each in a model's form."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.pictures.ink.components import Component, find_components
from digits_jax.pictures.ink.drawing import drawn
from digits_jax.pictures.ink.layout import lines_of_digits
from digits_jax.pictures.ink.paper import Map, dark_on_light, grain, ink_map
from digits_jax.pictures.ink.ruled_lines import remove_ruled_lines
from digits_jax.pictures.style import Ink

WORKING_PIXELS = 2**19
_WIDEST = 150  # The most that the longer side may be, as a multiple of the shorter.


class Found(NamedTuple):
    image: NDArray[np.uint8]
    box: tuple[float, float, float, float]  # Left, top, right and bottom, as shares of the picture.
    line: int


def find_digits(
    picture: Image.Image, style: Ink, shape: tuple[int, ...], *, single: bool = False
) -> list[Found]:
    """In reading order. With `single`, the picture is known to hold one at most."""
    if min(picture.size) < 4:
        return []
    if max(picture.size) > _WIDEST * min(picture.size):
        raise ValueError(
            f"it is {picture.width:,} x {picture.height:,} pixels, past the limit of"
            f" {_WIDEST} to 1. Cut it into parts."
        )
    picture = picture.reduce(max(1, int((picture.width * picture.height / WORKING_PIXELS) ** 0.5)))
    ink = ink_map(grey := dark_on_light(picture))
    ink = remove_ruled_lines(ink, (noise := grain(ink)) / 2)
    lines = lines_of_digits(find_components(ink, grey, noise))
    if lines and _is_texture([mark for line in lines for mark in line], ink):
        return []
    if single and lines:
        lines = [[reduce(Component.joined, (mark for line in lines for mark in line))]]
    height, width = ink.shape
    return [
        Found(
            drawn(mark, ink, style, shape),
            (mark.left / width, mark.top / height, mark.right / width, mark.bottom / height),
            number,
        )
        for number, line in enumerate(lines)
        for mark in line
    ]


def _is_texture(digits: list[Component], ink: Map) -> bool:
    """In noise, some specks happen to join. Around those lie many more that didn't."""
    others, clutter = ink.copy(), 0
    for mark in digits:
        others[mark.rows, mark.columns] = 0
    for mark in digits:
        reach = max(mark.height, 12)
        around = others[
            max(0, mark.top - reach) : mark.bottom + reach,
            max(0, mark.left - reach) : mark.right + reach,
        ]
        clutter += min(np.mean(around > ink[mark.rows, mark.columns].min() * 0.99) / 0.03, 2)
    return clutter > len(digits)
