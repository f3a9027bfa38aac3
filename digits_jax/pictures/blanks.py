"""Telling images that hold nothing from those that may hold a digit."""

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import Pixels, blocks

_FLAT = 0.6  # Grey levels.
_UNRELATED = 0.4  # Shrinking noise leaves neighbours a correlation of 0.25.


def are_blank(images: Pixels) -> NDArray[np.bool_]:
    """Less its shading, a blank is flat, and noise has no likeness between neighbouring pixels."""
    count, height, width, _ = images.shape
    y, x = np.indices((height, width), np.float32).reshape(2, -1)
    shading = np.linalg.qr(np.stack([x**0, x, y, x * x, x * y, y * y], 1))[0]
    blank = np.zeros(count, bool)
    for rows in blocks(images) if count else ():
        flat = images[rows].mean(3, np.float32).reshape(-1, height * width)
        flat -= flat @ shading @ shading.T
        power, across, down = (
            np.vecdot(flat[:, n:], flat[:, : flat.shape[1] - n]) for n in (0, 1, width)
        )
        noisy = (np.maximum(across, down) < _UNRELATED * power) & (min(height, width) >= 16)
        blank[rows] = noisy | (power < _FLAT**2 * height * width)
    return blank
