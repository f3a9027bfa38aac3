"""Redrawing a digit that was found in a picture, so that it looks like a model's training digits.

Until the last step, the digit is held as its *strokes*: an array of shape (height, width) that is 0
where there is paper and 1 where there is full ink.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from digits_jax.pictures.geometry import stroke_width
from digits_jax.pictures.ink.components import Component
from digits_jax.pictures.ink.paper import InkMap
from digits_jax.pictures.style import Ink

Strokes = NDArray[np.float32]

_WORKING_SIDE = 72  # A digit is scaled to this longer side, in pixels, before it is thickened.
# The strength at this quantile of a digit's pixels counts as full ink, so that a faint pen or
# uneven pressure still gives solid strokes.
_FULL_INK_QUANTILE = 0.65
_MIN_STROKE_WIDTH = 2  # In pixels at the working size. A thinner stroke would fade when shrunk.


def draw_digit(
    digit: Component, ink: InkMap, style: Ink, shape: tuple[int, ...]
) -> NDArray[np.uint8]:
    """Draw one digit at the size and in the colours of the training digits.

    Its strokes are made at least as thick as theirs, and its centre of mass is put in the middle.

    Args:
        digit: The digit's pixels in the picture.
        ink: The strength of the ink at each pixel of the picture.
        style: How the model's training digits are drawn.
        shape: The height, width and channels of the model's images.

    Returns:
        An image of that shape.
    """
    strokes = _cut_out(digit, ink)
    height, width = strokes.shape
    if style.widest and width > style.widest * height:  # Squeeze it, as the training digits were.
        strokes = _resize(strokes, height, style.widest * height)
    strokes = _thicken(strokes, style.stroke)

    image_height, image_width, _ = shape
    longer_side = style.size * min(image_height, image_width)
    strokes = _scale(strokes, longer_side / max(strokes.shape))
    strokes /= strokes.max()

    canvas = _centre_on_canvas(strokes, image_height, image_width)
    pixels = style.background + canvas[..., None] * np.subtract(style.colour, style.background)
    return pixels.round().astype(np.uint8)


def _cut_out(digit: Component, ink: InkMap) -> Strokes:
    """Copy the digit's own ink, without any that lies near it, and scale it to the working size."""
    strengths = ink[digit.rows, digit.columns]
    strokes = np.zeros((digit.height, digit.width), np.float32)
    strokes[digit.rows - digit.top, digit.columns - digit.left] = strengths
    strokes = np.minimum(strokes / np.quantile(strengths, _FULL_INK_QUANTILE), 1)

    factor = _WORKING_SIDE / digit.longer_side
    if digit.stroke_width * factor < _MIN_STROKE_WIDTH:
        # Widen the strokes on each side by about what will become one pixel.
        reach = int(1 / factor) + 1
        strokes = ndimage.maximum_filter(np.pad(strokes, reach), 2 * reach - 1)
    return _scale(strokes, factor)


def _thicken(strokes: Strokes, target_share: float) -> Strokes:
    """Widen the strokes to `target_share` of the digit's longer side, if they are thinner."""
    missing_width = target_share * max(strokes.shape) - stroke_width(strokes > 0.5)
    # Thickening makes the digit larger too, which raises the target. Dividing allows for that.
    added_width = missing_width / (1 - min(target_share, 0.5))
    radius = added_width / 2
    if radius < 1:
        return strokes

    # Give each pixel the strongest ink within a disc around it.
    reach = int(radius)
    offsets = np.arange(-reach, reach + 1)
    disc = np.hypot(offsets[:, None], offsets) <= radius
    return ndimage.maximum_filter(np.pad(strokes, reach), footprint=disc)


def _centre_on_canvas(strokes: Strokes, height: int, width: int) -> Strokes:
    """Place the strokes on an empty canvas, with their centre of mass as central as will fit."""
    own_height, own_width = strokes.shape
    centre_row, centre_column = ndimage.center_of_mass(strokes)
    top = int(np.clip(round(height / 2 - centre_row), 0, height - own_height))
    left = int(np.clip(round(width / 2 - centre_column), 0, width - own_width))
    canvas = np.zeros((height, width), np.float32)
    canvas[top : top + own_height, left : left + own_width] = strokes
    return canvas


def _scale(strokes: Strokes, factor: float) -> Strokes:
    """Multiply the height and the width of the strokes by the same factor."""
    height, width = strokes.shape
    return _resize(strokes, height * factor, width * factor)


def _resize(strokes: Strokes, height: float, width: float) -> Strokes:
    """Resize the strokes to the nearest whole numbers of pixels, and at least one each way."""
    size = max(1, round(width)), max(1, round(height))
    resized = Image.fromarray(strokes).resize(size, Image.Resampling.HAMMING)
    return np.array(resized).clip(min=0)
