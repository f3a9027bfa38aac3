"""A digit classifier that starts at once, but is often wrong.

It shrinks each image to a thumbnail, and answers with the digit of the most similar thumbnail among
a few MNIST images. That is enough for conventions.py to see that most files are stored in the
ordinary way, without the second that it takes to load a trained network.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.datasets import mnist
from digits_jax.pictures.pixels import Pixels, estimate_background, grey_levels

_EXAMPLE_COUNT = 500
_THUMBNAIL_SIDE = 10  # In cells.
_FAINTEST_INK = 0.25  # As a share of the image's strongest ink. Anything fainter is noise.
_EPSILON = 1e-9  # It prevents a division by zero for a blank image.
_EXTRA_VARIANCE = 0.25  # In square pixels. It gives even a single dot of ink some size.

# These two are measured in standard deviations of the ink's position, so that a digit fills its
# thumbnail whatever its size.
_GRID_REACH = 1.8  # The distance from the centre to the outermost cells.
_BLUR = 0.1  # A pixel at distance d from a cell counts for exp(-d**2 / _BLUR).


def classify_roughly(images: Pixels) -> NDArray[np.intp]:
    """Guess the digit that each image shows.

    Args:
        images: Images of any size, with shape (images, height, width, channels).

    Returns:
        A digit from 0 to 9 for each image.
    """
    example_thumbnails, example_digits = _load_examples()
    similarities = _make_thumbnails(images) @ example_thumbnails.T
    return example_digits[similarities.argmax(axis=1)]


@cache
def _load_examples() -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Load the thumbnails and the digits of the first few MNIST images."""
    images, digits = mnist.load_first_images(_EXAMPLE_COUNT)
    return _make_thumbnails(images[..., None]), digits.astype(np.intp)


def _make_thumbnails(images: Pixels) -> NDArray[Any]:
    """Sample each image's ink on a small grid around its centre, as a vector of length 1."""
    grey = grey_levels(images)
    ink = abs(grey - estimate_background(grey)[:, None, None])
    ink *= ink > _FAINTEST_INK * ink.max(axis=(1, 2), keepdims=True)

    row_offsets, row_variance = _locate_ink(ink.sum(axis=2))
    column_offsets, column_variance = _locate_ink(ink.sum(axis=1))
    # Both axes get the same scale, so that the digit keeps its proportions.
    deviation = np.sqrt(np.maximum(row_variance, column_variance) + _EXTRA_VARIANCE)
    row_weights = _weigh_pixels(row_offsets, deviation)
    column_weights = _weigh_pixels(column_offsets, deviation)

    thumbnails = row_weights @ ink @ column_weights.swapaxes(1, 2)
    vectors = thumbnails.reshape(len(ink), -1)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + _EPSILON)


def _locate_ink(ink_along_axis: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give each pixel's offset from the ink's centre along one axis, and the ink's variance."""
    shares = ink_along_axis / (ink_along_axis.sum(axis=1, keepdims=True) + _EPSILON)
    positions = np.arange(shares.shape[1])
    centres = shares @ positions
    offsets = positions - centres[:, None]
    return offsets, (shares * offsets**2).sum(axis=1)


def _weigh_pixels(offsets: NDArray[Any], deviation: NDArray[Any]) -> NDArray[Any]:
    """Give the Gaussian weights along one axis, with shape (images, thumbnail cells, pixels)."""
    cells = np.linspace(-_GRID_REACH, _GRID_REACH, _THUMBNAIL_SIDE)[:, None]
    distances = offsets[:, None] / deviation[:, None, None] - cells
    return np.exp(-(distances**2) / _BLUR)
