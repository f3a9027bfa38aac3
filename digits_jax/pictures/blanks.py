"""Detecting blank images: those that hold only a smooth background, or only noise.

Uneven light gives even an empty image some shading, which is a slow change of brightness from one
side to another. So the shading is subtracted first. What remains of a blank image is either nearly
zero, or noise. Noise is recognised by its neighbouring pixels, which are unrelated, whereas
neighbouring pixels in a stroke are alike.
"""

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import Pixels, split_into_blocks

# An image is flat if, without its shading, its standard deviation is under this many grey levels.
_FLAT_DEVIATION = 0.6
# An image is noise if the correlation between neighbouring pixels is under this. It is well above
# zero because shrinking a picture of noise gives neighbours a correlation of 0.25.
_NOISE_CORRELATION = 0.4
# An image with a side shorter than this, in pixels, is never taken for noise. Its strokes can be
# one pixel wide, so its neighbouring pixels need not be alike.
_MIN_SIDE_FOR_NOISE = 16


def are_blank(images: Pixels) -> NDArray[np.bool_]:
    """Find the images that hold no digit, but only a smooth background or noise.

    Args:
        images: An array of shape (images, height, width, channels), from 0 to 255.

    Returns:
        For each image, whether it is blank.
    """
    count, height, width, _ = images.shape
    is_blank = np.zeros(count, bool)
    if count == 0:
        return is_blank

    shading = _make_shading_basis(height, width)
    for rows in split_into_blocks(images):
        grey = images[rows].mean(axis=3, dtype=np.float32).reshape(-1, height * width)
        grey -= grey @ shading @ shading.T  # Subtract the shading that fits each image best.
        sum_of_squares = np.vecdot(grey, grey)
        is_blank[rows] = sum_of_squares < _FLAT_DEVIATION**2 * height * width

        if min(height, width) >= _MIN_SIDE_FOR_NOISE:
            # In a flattened image, the pixel below another is `width` places after it.
            with_right = np.vecdot(grey[:, 1:], grey[:, :-1])
            with_below = np.vecdot(grey[:, width:], grey[:, :-width])
            is_noise = np.maximum(with_right, with_below) < _NOISE_CORRELATION * sum_of_squares
            is_blank[rows] |= is_noise
    return is_blank


def _make_shading_basis(height: int, width: int) -> NDArray[np.float32]:
    """Make orthonormal columns that can be mixed into any quadratic function of x and y."""
    y, x = np.indices((height, width), np.float32).reshape(2, -1)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=1)
    basis, _ = np.linalg.qr(terms)
    return basis
