"""Making training images of common ways to write a digit that the data sets nearly lack.

Each is made by drawing one or two more strokes on a real digit:

- A flag is the short stroke that slopes down to the left from the top of a 1.
- A foot is the level stroke under a 1.
- A slash is the diagonal stroke through a 0.

A point is written as the complex number x + yj, where x runs to the right and y runs down. Adding
then moves a point, and multiplying by exp(angle * 1j) turns it about the origin.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.dataset import RawSplit
from digits_jax.pictures.geometry import stroke_width

Points = NDArray[np.complex128]
# A function that takes the points of a digit's ink, and gives the two ends of a stroke to add.
StrokePlacer = Callable[[Points, Generator], tuple[complex, complex]]

_INK_THRESHOLD = 127  # A brighter pixel than this is ink.
_SUPERSAMPLING = 4  # Strokes are drawn this many times too large and shrunk, to smooth their edges.

# Each of these is the range that a random value is drawn from.
_FLAG_LENGTH = (0.2, 0.45)  # As a share of the digit's stem.
_FLAG_ANGLE = (0.5, 1)  # From the stem, in radians.
_FOOT_REACH = (3, 8)  # To each side of the stem, in pixels.
_SLASH_REACH = (0.9, 1.4)  # To each side of the centre, in standard deviations of the ink's points.
_PEN_WIDTH = (0.8, 1.1)  # As a share of the width of the digit's own strokes.

_FOOT_WOBBLE = 0.7  # The standard deviation of the height of each end of a foot, in pixels.


def make_digits_with_extra_strokes(american: RawSplit, european: RawSplit) -> RawSplit:
    """Make ones with flags and feet, and zeros with slashes. The result is always the same.

    Args:
        american: Digits in white on black, whose ones are a single straight stroke, as in MNIST.
        european: Digits in the same style, whose ones have a flag already.

    Returns:
        The new images and their labels.
    """
    rng = np.random.default_rng(0)
    # Each row has a split, a digit, which of that digit's images to take, and the strokes to add.
    plan: list[tuple[RawSplit, int, slice, list[StrokePlacer]]] = [
        (american, 1, slice(0, None, 3), [_place_flag]),
        (american, 1, slice(1, None, 6), [_place_flag, _place_foot]),
        (european, 1, slice(0, None, 2), [_place_foot]),
        (european, 0, slice(0, None, 4), [_place_slash]),
    ]
    images = []
    labels = []
    for split, digit, rows, placers in plan:
        for image in split.images[split.labels == digit][rows]:
            with_strokes = _draw_strokes(image[..., 0], placers, rng)
            images.append(_centre_ink(with_strokes)[..., None])
            labels.append(digit)
    return RawSplit(np.array(images), np.array(labels))


def _place_flag(ink: Points, rng: Generator) -> tuple[complex, complex]:
    """Choose the ends of a flag, which starts at the top of a 1."""
    top = ink[ink.imag <= ink.imag.min() + 1].mean()
    stem = _find_bottom(ink) - top
    length = rng.uniform(*_FLAG_LENGTH)
    angle = rng.uniform(*_FLAG_ANGLE)
    return top, top + stem * length * np.exp(1j * angle)


def _place_foot(ink: Points, rng: Generator) -> tuple[complex, complex]:
    """Choose the ends of a foot, which runs through the bottom of a 1."""
    bottom = _find_bottom(ink)
    left, right = rng.uniform(*_FOOT_REACH, size=2) + 1j * rng.normal(0, _FOOT_WOBBLE, size=2)
    return bottom - left, bottom + right


def _place_slash(ink: Points, rng: Generator) -> tuple[complex, complex]:
    """Choose the ends of a slash, which runs through a 0 from lower left to upper right."""
    up_and_right = ink.real.std() - 1j * ink.imag.std()
    start = ink.mean() - up_and_right * rng.uniform(*_SLASH_REACH)
    end = ink.mean() + up_and_right * rng.uniform(*_SLASH_REACH)
    return start, end


def _find_bottom(ink: Points) -> complex:
    """Find the middle of the lowest row of ink."""
    return ink[ink.imag == ink.imag.max()].mean()


def _draw_strokes(
    image: NDArray[np.uint8], placers: list[StrokePlacer], rng: Generator
) -> NDArray[np.uint8]:
    """Draw strokes on one grey image, with a pen about as wide as the digit's own."""
    from PIL import ImageDraw  # Imported late, or it would slow the start of every command.

    is_ink = image > _INK_THRESHOLD
    rows, columns = np.nonzero(is_ink)
    ink = columns + 1j * rows
    pen_width = round(_SUPERSAMPLING * stroke_width(is_ink) * rng.uniform(*_PEN_WIDTH))
    height, width = image.shape
    canvas = Image.new("L", (_SUPERSAMPLING * width, _SUPERSAMPLING * height))
    for place_stroke in placers:
        # The centre of a pixel is half a pixel to the right of its corner, and half a pixel below.
        start, end = _SUPERSAMPLING * (np.array(place_stroke(ink, rng)) + 0.5 + 0.5j)
        line = [start.real, start.imag, end.real, end.imag]
        ImageDraw.Draw(canvas).line(line, fill=255, width=pen_width)
    return np.maximum(image, np.asarray(canvas.reduce(_SUPERSAMPLING)))


def _centre_ink(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Shift an image so that its ink's centre of mass is in the middle, as it is in MNIST."""
    centre = np.argwhere(image > _INK_THRESHOLD).mean(axis=0)
    offset = centre - np.divide(image.shape, 2)
    return np.roll(image, -offset.round().astype(int), axis=(0, 1))
