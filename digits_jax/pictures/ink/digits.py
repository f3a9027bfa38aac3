"""The whole search for handwritten digits in a picture, from its pixels to redrawn digits.

Each step has its own file in this folder. Most work on an *ink map*, which holds how strong the ink
is at each pixel, or on *connected components*, which are the separate patches of ink.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.pictures.ink.colour import make_dark_on_light
from digits_jax.pictures.ink.components import Component
from digits_jax.pictures.ink.drawing import draw_digit
from digits_jax.pictures.ink.lines import arrange_in_lines
from digits_jax.pictures.ink.paper import InkMap, make_ink_map, measure_noise_level
from digits_jax.pictures.ink.pieces import assemble_digits
from digits_jax.pictures.ink.ruled_lines import remove_ruled_lines
from digits_jax.pictures.ink.writing import find_writing
from digits_jax.pictures.style import Ink

# To save time, a large picture is shrunk by a whole factor, to no fewer than about so many pixels.
_WORKING_PIXELS = 2**19
# So there is no need to decode more of a photo than this many pixels along its shorter side.
MIN_DECODED_SIDE = int(_WORKING_PIXELS**0.5 * 0.8)

_MIN_SIDE = 4  # In pixels. A picture with a shorter side holds no digit.
_MAX_SIDE_RATIO = 150  # The most that the longer side may be, as a multiple of the shorter.

# A digit's surroundings reach as far as it is high, and at least this many pixels.
_MIN_SURROUNDINGS = 12
# They are cluttered if more than this share of them is stray ink.
_CLUTTERED_SHARE = 0.03
# No digit's surroundings count as more than twice cluttered, so that one can't outweigh the rest.
_MAX_CLUTTER = 2


class FoundDigit(NamedTuple):
    """A digit that was found in a picture.

    Attributes:
        image: The digit, redrawn to look like the model's training images.
        box: Its left, top, right and bottom, as shares of the picture's width and height.
        line: Which line of writing it is on, counted from 0 at the top.
    """

    image: NDArray[np.uint8]
    box: tuple[float, float, float, float]
    line: int


def find_digits(
    picture: Image.Image, style: Ink, shape: tuple[int, ...], *, single: bool = False
) -> list[FoundDigit]:
    """Find the handwritten digits in a picture, and redraw each for a model.

    Args:
        picture: An upright picture in 8-bit grey or colour.
        style: How the model's training digits are drawn.
        shape: The height, width and channels of the model's images.
        single: Whether the picture is known to hold at most one digit. If so, all its writing is
            drawn as one.

    Returns:
        The digits in reading order. The list is empty if there are none.

    Raises:
        ValueError: If the picture is too long and thin.
    """
    if min(picture.size) < _MIN_SIDE:
        return []
    if max(picture.size) > _MAX_SIDE_RATIO * min(picture.size):
        raise ValueError(
            f"it is {picture.width:,} x {picture.height:,} pixels, past the limit of"
            f" {_MAX_SIDE_RATIO} to 1. Cut it into parts."
        )

    grey = make_dark_on_light(_shrink(picture))
    ink = make_ink_map(grey)
    noise_level = measure_noise_level(ink)
    ink = remove_ruled_lines(ink, noise_level)
    components = find_writing(ink, grey, noise_level)
    lines = arrange_in_lines(assemble_digits(components))

    digits = [digit for line in lines for digit in line]
    if not digits or _are_only_noise(digits, ink):
        return []
    if single:
        lines = [[reduce(Component.join, digits)]]

    height, width = ink.shape
    found = []
    for line_number, line in enumerate(lines):
        for digit in line:
            box = digit.left / width, digit.top / height, digit.right / width, digit.bottom / height
            found.append(FoundDigit(draw_digit(digit, ink, style, shape), box, line_number))
    return found


def _shrink(picture: Image.Image) -> Image.Image:
    """Shrink a large picture by the greatest whole factor that leaves `_WORKING_PIXELS`."""
    factor = int((picture.width * picture.height / _WORKING_PIXELS) ** 0.5)
    return picture.reduce(max(1, factor))


def _are_only_noise(digits: list[Component], ink: InkMap) -> bool:
    """Tell whether the supposed digits are just specks of noise that happened to join.

    Real digits have clean paper around them. Around such specks lie many more that did not join.
    """
    stray_ink = ink.copy()
    for digit in digits:
        stray_ink[digit.rows, digit.columns] = 0

    total_clutter = 0
    for digit in digits:
        reach = max(digit.height, _MIN_SURROUNDINGS)
        surroundings = stray_ink[
            max(0, digit.top - reach) : digit.bottom + reach,
            max(0, digit.left - reach) : digit.right + reach,
        ]
        # Stray ink counts if it is as strong as the digit's faintest pixel, to within 1%.
        threshold = ink[digit.rows, digit.columns].min() * 0.99
        inked_share = np.mean(surroundings > threshold)
        total_clutter += min(inked_share / _CLUTTERED_SHARE, _MAX_CLUTTER)
    return total_clutter > len(digits)  # On average, the surroundings are cluttered.
