"""Measuring a digit's geometry: how large it is, how thick its strokes are, and where it lies.

The functions work on *masks*. A mask is a boolean image that is true where there is ink.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import Pixels, grey_levels
from digits_jax.pictures.tones import measure_tones


class Geometry(NamedTuple):
    """The geometry of some digits. Each attribute has one value for each digit.

    Attributes:
        size: The digit's longer side, as a share of the image's shorter side.
        stroke: The width of its strokes, as a share of the digit's longer side.
        off_centre: How far its centre of mass is from the middle of the image, as a share of the
            image's height or width, whichever share is larger.
    """

    size: NDArray[np.float64]
    stroke: NDArray[np.float64]
    off_centre: NDArray[np.float64]


def make_ink_masks(images: Pixels) -> NDArray[np.bool_]:
    """Find the ink in each image, whether it is lighter or darker than the background.

    Args:
        images: An array of shape (images, height, width, channels).

    Returns:
        Masks of shape (images, height, width). A pixel is ink if it is more than halfway from the
        background to the image's strongest ink.
    """
    tones = measure_tones(images)
    background = tones.background[:, None, None]
    contrast = tones.contrast[:, None, None]
    strength = (grey_levels(images) - background) * np.sign(contrast)
    return strength > abs(contrast) / 2


def measure_geometry(masks: NDArray[np.bool_]) -> Geometry:
    """Measure the size, the stroke width and the position of the digit in each mask.

    Args:
        masks: An array of shape (images, height, width).

    Returns:
        The geometry of every digit.
    """
    _, height, width = masks.shape
    ink_per_row = masks.sum(axis=2)
    ink_per_column = masks.sum(axis=1)
    longer_side = np.maximum(_measure_extent(ink_per_row > 0), _measure_extent(ink_per_column > 0))
    return Geometry(
        size=longer_side / min(height, width),
        stroke=stroke_width(masks) / longer_side,
        off_centre=np.maximum(_measure_offset(ink_per_row), _measure_offset(ink_per_column)),
    )


def measure_aspect_ratios(masks: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Measure how wide each digit is for its height.

    Args:
        masks: An array of shape (images, height, width).

    Returns:
        Each digit's width divided by its height.
    """
    widths = _measure_extent(masks.any(axis=1))
    heights = _measure_extent(masks.any(axis=2))
    return widths / heights


def stroke_width(masks: NDArray[np.bool_]) -> Any:
    """Estimate how wide the strokes in a mask are.

    A long stroke's area is its length times its width, and its perimeter is about twice its length.
    So its width is twice its area divided by its perimeter.

    Args:
        masks: One mask of shape (height, width), or many of shape (images, height, width).

    Returns:
        The width in pixels: one number for one mask, or an array for many.
    """
    area = masks.sum(axis=(-2, -1))
    # Count the sides of pixels that have ink on one side and none on the other.
    horizontal_edges = np.diff(masks, axis=-2, prepend=False, append=False).sum(axis=(-2, -1))
    vertical_edges = np.diff(masks, axis=-1, prepend=False, append=False).sum(axis=(-2, -1))
    # In pixels, a sloping line is a staircase, which is on average 4 / pi times as long.
    perimeter = (horizontal_edges + vertical_edges) * np.pi / 4
    return 2 * area / np.maximum(perimeter, 1)


def _measure_extent(has_ink: Any) -> NDArray[np.intp]:
    """Measure, in each row of a boolean array, the length from the first true value to the last."""
    gap_before = has_ink.argmax(axis=1)
    gap_after = has_ink[:, ::-1].argmax(axis=1)
    return has_ink.shape[1] - gap_before - gap_after


def _measure_offset(ink_counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """Measure how far each row's centre of mass is from its middle, as a share of its length."""
    length = ink_counts.shape[1]
    pixel_centres = np.arange(length) + 0.5
    centre_of_mass = (ink_counts @ pixel_centres) / np.maximum(ink_counts.sum(axis=1), 1)
    return abs(centre_of_mass / length - 0.5)
