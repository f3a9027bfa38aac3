"""Histograms of gradient orientations, after Dalal and Triggs (2005), with soft bins and cells."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.typing import NDArray

_REACH = 0.45  # The standard deviation of a cell's Gaussian, in cells.


def hog_features(
    images: Float[Array, "batch height width channels"],
    orientations: int,
    cells: int,
    focus: float,
    *,
    signed: bool,
) -> Float[Array, "batch features"]:
    """The square roots of `cells` x `cells` histograms, as a vector of length 1, or 0 if blank.

    With the image running from -1 to 1, the histogram at x, y weighs exp(-focus (x^2 + y^2 / 4)).
    """
    batch, height, width, _ = images.shape
    # With the batch innermost, every step below works on long runs of memory.
    grey = jnp.pad(images.mean(3).transpose(1, 2, 0), ((1, 1), (1, 1), (0, 0)), "edge")[:, :, None]
    down, across = grey[2:, 1:-1] - grey[:-2, 1:-1], grey[1:-1, 2:] - grey[1:-1, :-2]

    # A vote falls from a bin's own direction to 0 at its neighbours', with no arctangent.
    spacing = (2 if signed else 1) * math.pi / orientations
    angles = np.arange(orientations, dtype=np.float32).reshape(1, 1, -1, 1) * spacing
    along, lengths = across * np.cos(angles) + down * np.sin(angles), jnp.sqrt(across**2 + down**2)
    votes = jnp.maximum((along if signed else abs(along)) - math.cos(spacing) * lengths, 0)

    exact = lax.Precision.HIGHEST
    sums = jnp.matmul(_shares(cells, height), votes.reshape(height, -1), precision=exact)
    shares = np.tile(_shares(cells, width), (cells, 1, 1))
    sums = jnp.matmul(shares, sums.reshape(cells, width, -1), precision=exact)

    squares = ((2 * np.arange(cells, dtype=np.float32) + 1) / cells - 1) ** 2
    weights = np.exp(-focus * (squares[None] + squares[:, None] / 4))
    features = (jnp.sqrt(sums) * weights[..., None]).reshape(-1, batch).T
    return features / jnp.maximum(jnp.linalg.norm(features, axis=1, keepdims=True), 1e-12)


def _shares(cells: int, pixels: int) -> NDArray[np.float32]:
    """Each pixel's share in each cell, along one side."""
    offsets = (np.arange(pixels) + 0.5) * cells / pixels - 0.5 - np.arange(cells)[:, None]
    shares = np.exp(-0.5 * (offsets / _REACH) ** 2).astype(np.float32)
    return np.where(shares > 1e-9, shares, 0)  # Products of tinier ones are denormal, and slow.
