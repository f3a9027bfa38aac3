"""Histograms of oriented gradients (HOG), which describe an image by the directions of its edges.

The gradient at a pixel is the direction in which the image gets brighter, and its length is how
quickly. The image is divided into a grid of cells. Each cell has a histogram with one bin for each
of a few directions, and each pixel votes for the bins nearest to its own gradient's direction. Two
images of one digit have similar histograms even when their strokes don't quite line up.

This follows Dalal and Triggs (2005), but a pixel's vote is shared smoothly between neighbouring
bins, and between neighbouring cells.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.typing import NDArray

from digits_jax.ops.windows import Images

Votes = Float[Array, "height width orientations batch"]
Histograms = Float[Array, "cells cells values"]  # The last axis is orientations x batch.

# A pixel's share in a cell follows a bell curve with this standard deviation, measured in cells.
_CELL_SPREAD = 0.45
# Smaller shares count as 0. Their products would be denormal: floats so tiny that a CPU is slow
# to compute with them.
_MIN_SHARE = 1e-9
_MIN_LENGTH = 1e-12  # This keeps a blank image from dividing by zero.


def hog_features(
    images: Images, orientations: int, cells: int, focus: float, *, signed: bool
) -> Float[Array, "batch features"]:
    """Describe each image by its histograms of oriented gradients.

    Args:
        images: An array of shape (batch, height, width, channels). The channels are averaged.
        orientations: The number of bins in each histogram.
        cells: The number of cells along each side of the image.
        focus: How much more the middle of the image counts, or 0 for no more. If x and y run from
            -1 to 1 across the image, the histogram at (x, y) weighs exp(-focus (x^2 + y^2 / 4)).
        signed: Whether opposite directions have different bins. If not, a dark digit on a light
            background has the same features as a light digit on a dark one.

    Returns:
        An array of shape (batch, cells x cells x orientations), with the square roots of the
        histograms. Each row is scaled to length 1, except that a blank image's row is all zeros.
    """
    votes = _compute_votes(images, orientations, signed)
    histograms = _sum_over_cells(votes, cells)
    weighted = jnp.sqrt(histograms) * _make_focus_weights(cells, focus)[..., None]
    features = weighted.reshape(-1, len(images)).T
    lengths = jnp.linalg.norm(features, axis=1, keepdims=True)
    return features / jnp.maximum(lengths, _MIN_LENGTH)


def _compute_votes(images: Images, orientations: int, signed: bool) -> Votes:
    """Compute each pixel's vote for each bin."""
    # With the batch as the last axis, every step below works on long runs of memory.
    grey = images.mean(3).transpose(1, 2, 0)
    grey = jnp.pad(grey, ((1, 1), (1, 1), (0, 0)), "edge")[:, :, None]
    down = grey[2:, 1:-1] - grey[:-2, 1:-1]
    across = grey[1:-1, 2:] - grey[1:-1, :-2]

    spacing = (2 * math.pi if signed else math.pi) / orientations
    angles = np.arange(orientations, dtype=np.float32).reshape(1, 1, -1, 1) * spacing
    along_bin = across * np.cos(angles) + down * np.sin(angles)
    lengths = jnp.sqrt(across**2 + down**2)
    if not signed:
        along_bin = abs(along_bin)
    # The vote is largest in a bin's own direction, and falls to 0 in its neighbours' directions.
    # Written with cosines, it needs no slow arctangent.
    return jnp.maximum(along_bin - math.cos(spacing) * lengths, 0)


def _sum_over_cells(votes: Votes, cells: int) -> Histograms:
    """Add up the votes in each cell, first down the image and then across it."""
    height, width = votes.shape[:2]
    exact = lax.Precision.HIGHEST
    row_shares = _make_cell_shares(cells, height)
    sums = jnp.matmul(row_shares, votes.reshape(height, -1), precision=exact)
    column_shares = np.tile(_make_cell_shares(cells, width), (cells, 1, 1))
    return jnp.matmul(column_shares, sums.reshape(cells, width, -1), precision=exact)


def _make_cell_shares(cells: int, pixels: int) -> NDArray[np.float32]:
    """Give each pixel's share in each cell along one side, with shape (cells, pixels)."""
    # Positions are measured in cells, so that the middle of cell i is at i.
    positions = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    distances = positions - np.arange(cells)[:, None]
    shares = np.exp(-0.5 * (distances / _CELL_SPREAD) ** 2).astype(np.float32)
    return np.where(shares > _MIN_SHARE, shares, 0)


def _make_focus_weights(cells: int, focus: float) -> NDArray[np.float32]:
    """Give each cell's weight, with shape (cells, cells)."""
    middles = (2 * np.arange(cells, dtype=np.float32) + 1) / cells - 1  # Between -1 and 1.
    x = middles[None, :]
    y = middles[:, None]
    return np.exp(-focus * (x**2 + y**2 / 4))
