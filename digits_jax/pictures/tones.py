"""Measuring an image's tones: the grey level of its background, and the contrast of its ink.

The contrast is the ink's grey level minus the background's. Its sign is the image's *polarity*:
positive for light ink on a dark background, as in MNIST, and negative for dark ink on a light one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import Pixels, grey_levels

# A background is plain if it varies by less than this share of the contrast.
_MAX_UNEVENNESS = 0.3


class Tones(NamedTuple):
    """The tones of some images. Each attribute has one value for each image.

    Attributes:
        background: The grey level of the background.
        contrast: The grey level of the pixel that differs most from the background, minus the
            background's. It is 0 for an image of one colour.
        has_plain_background: Whether the image shows something on a nearly even background.
    """

    background: NDArray[np.float32]
    contrast: NDArray[np.float32]
    has_plain_background: NDArray[np.bool_]


def measure_tones(images: Pixels) -> Tones:
    """Measure each image's background, from its corners, and the contrast of its ink.

    Args:
        images: An array of shape (images, height, width, channels).

    Returns:
        The tones of every image.
    """
    count, height, width, channels = images.shape
    # Grey images are used as they are, which saves converting them to float32.
    grey = images[..., 0] if channels == 1 else grey_levels(images)
    corners = np.sort(_get_corner_pixels(grey), axis=1)
    background = corners[:, 8]  # The median of the 16 sorted pixels.

    flat = grey.reshape(count, height * width)
    brightest = flat.max(axis=1) - background
    darkest = flat.min(axis=1) - background
    contrast = np.where(brightest >= -darkest, brightest, darkest)

    # A digit may reach into one of the corners, so four of the 16 pixels may be ink.
    range_without_brightest_four = corners[:, 11] - corners[:, 0]
    range_without_darkest_four = corners[:, 15] - corners[:, 4]
    unevenness = np.minimum(range_without_brightest_four, range_without_darkest_four)
    return Tones(background, contrast, unevenness < _MAX_UNEVENNESS * abs(contrast))


def _get_corner_pixels(grey: Pixels) -> NDArray[np.float32]:
    """Collect the 2 x 2 pixels in each corner of each image, as an array of shape (images, 16)."""
    count, height, width = grey.shape
    # An image that is one pixel high or wide has no second row or column, so it repeats the first.
    second_row = min(1, height - 1)
    second_column = min(1, width - 1)
    rows, columns = np.ix_(
        [0, second_row, -1 - second_row, -1], [0, second_column, -1 - second_column, -1]
    )
    return grey[:, rows, columns].reshape(count, 16).astype(np.float32)
