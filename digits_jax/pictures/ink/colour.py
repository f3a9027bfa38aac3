"""Making a picture grey, with dark ink on light paper, whatever their real colours are.

The usual conversion to grey won't do. It leaves chalk lighter than its board, and can give red ink
the same grey as green paper. So this module measures, in each channel, how much brighter the paper
is than the ink, and weights the channels by that. A channel in which the ink is brighter gets a
negative weight.

To do so it needs a first guess at which pixels are ink. They are those that both differ from the
median of their surroundings and are part of something narrow. The median alone would take a sheet
on a desk for ink, and narrowness alone would take the paper between two lines for ink.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

from digits_jax.pictures.decoder import as_pixels, get_border
from digits_jax.pictures.ink.morphology import apply_closing, apply_opening, make_odd

# To save time, colours are measured on a small version of the picture, and medians on a thumbnail.
# These are their longer sides in pixels.
_SMALL_SIDE = 200
_THUMBNAIL_SIDE = 24

# A photo taken in dim light is noisy, and is blurred a little to hide that. It counts as noisy if
# neighbouring pixels typically differ by more than this many grey levels.
_NOISY_DIFFERENCE = 4
_NOISE_ROW_STEP = 16  # Every 16th row is enough to measure that.
_MIN_SIDE_TO_BLUR = 100  # In pixels. A picture no larger than this has no detail to spare.
_BLUR_SIGMA = 1.2  # The standard deviation of the Gaussian blur, in pixels.


class _Scale(NamedTuple):
    """One thickness of stroke to look for."""

    median_window: int  # The side of the surroundings, in pixels of the thumbnail.
    narrow_share: float  # A part is narrow if it is under this share of the picture's longer side.
    weight: float  # How much the ink that is found at this scale counts.


_SCALES = (
    _Scale(median_window=5, narrow_share=1 / 12, weight=1),  # Ordinary pen strokes.
    _Scale(median_window=13, narrow_share=1 / 3, weight=0.1),  # Thick strokes, as in a close-up.
)


def make_dark_on_light(picture: Image.Image) -> NDArray[np.uint8]:
    """Convert a picture to grey in such a way that its ink is dark and its paper is light.

    Args:
        picture: A picture in 8-bit grey or colour.

    Returns:
        An array of shape (height, width). It is slightly blurred if the picture is noisy.
    """
    paper_minus_ink = _measure_paper_minus_ink(picture)
    if picture.mode == "L":
        is_ink_darker = paper_minus_ink[0] >= 0
        grey = np.asarray(picture if is_ink_darker else ImageOps.invert(picture))
    else:
        weights = paper_minus_ink / (abs(paper_minus_ink).sum() or 1)
        offset = -255 * weights[weights < 0].sum()  # This keeps the result between 0 and 255.
        grey = np.asarray(picture.convert("L", (*weights, offset)))

    if min(grey.shape) > _MIN_SIDE_TO_BLUR and _is_noisy(grey):
        return ndimage.gaussian_filter(grey, _BLUR_SIGMA)
    return grey


def _measure_paper_minus_ink(picture: Image.Image) -> NDArray[np.float64]:
    """Score, for each channel, how much brighter the paper is than the ink."""
    small = picture.reduce(math.ceil(max(picture.size) / _SMALL_SIDE))
    pixels = as_pixels(small)
    thumbnail_size = (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    thumbnail = as_pixels(ImageOps.contain(small, thumbnail_size, Image.Resampling.NEAREST))
    border_colour = np.median(get_border(pixels), axis=0)
    edge_strength = _measure_edges(pixels)

    scores = np.zeros(pixels.shape[2])
    for channel, border_level in enumerate(border_colour):
        levels = pixels[..., channel]
        for scale in _SCALES:
            paper = _estimate_paper(levels, thumbnail[..., channel], border_level, scale)
            # Pixels count by how sharp an edge they lie on, so strokes outweigh soft shading.
            scores[channel] += scale.weight * np.vdot(edge_strength, paper - levels.astype(float))
    return scores


def _measure_edges(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Measure how sharply the colour changes at each pixel."""
    levels = pixels.astype(np.float32)
    change_down = abs(np.gradient(levels, axis=0)).sum(axis=2)
    change_across = abs(np.gradient(levels, axis=1)).sum(axis=2)
    return change_down + change_across


def _estimate_paper(
    levels: NDArray[np.uint8], thumbnail: NDArray[np.uint8], border_level: float, scale: _Scale
) -> NDArray[np.uint8]:
    """Estimate one channel without its ink, by giving its narrow parts the local median."""
    height, width = levels.shape
    median = ndimage.median_filter(
        thumbnail, size=scale.median_window, mode="constant", cval=border_level
    )
    enlarged = Image.fromarray(median).resize((width, height), Image.Resampling.BILINEAR)
    # The opening and the closing differ from `levels` only in its narrow parts. So clipping the
    # median to lie between them leaves every wide part as it was.
    window = make_odd(scale.narrow_share * max(height, width))
    return np.asarray(enlarged).clip(apply_opening(levels, window), apply_closing(levels, window))


def _is_noisy(grey: NDArray[np.uint8]) -> bool:
    """Tell whether neighbouring pixels typically differ, as in a photo taken in dim light."""
    some_rows = grey[::_NOISE_ROW_STEP].astype(int)
    return bool(np.median(abs(np.diff(some_rows))) > _NOISY_DIFFERENCE)
