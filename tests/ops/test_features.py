"""HOG, whitening and Newton-Schulz, each compared with NumPy code that follows its definition."""

from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from digits_jax.ops.hog import hog_features
from digits_jax.ops.newton_schulz import newton_schulz
from digits_jax.ops.whitening import make_whitening_kernel

RNG = np.random.default_rng
hog = jax.jit(hog_features, static_argnums=(1, 2, 3), static_argnames="signed")


def plain_hog(image, bins, cells, focus, signed):
    """Compute one image's HOG features a pixel at a time, with explicit angles."""
    grey = np.pad(image.mean(2), 1, "edge")
    period = 2 * np.pi if signed else np.pi
    bin_angles = np.arange(bins) * period / bins
    along_side = (np.arange(cells) + 0.5) / cells
    cell_middles = np.stack(np.meshgrid(along_side, along_side, indexing="ij"), 2)

    sums = np.zeros((cells, cells, bins))
    for row, column in np.ndindex(image.shape[:2]):
        down = grey[row + 2, column + 1] - grey[row, column + 1]
        across = grey[row + 1, column + 2] - grey[row + 1, column]
        angle_to_bins = (np.arctan2(down, across) - bin_angles + period / 2) % period - period / 2
        closeness = np.maximum(np.cos(angle_to_bins) - np.cos(period / bins), 0)
        votes = np.hypot(down, across) * closeness
        pixel_middle = np.add((row, column), 0.5) / image.shape[:2]
        offsets = (cell_middles - pixel_middle) * cells / 0.45
        sums += np.exp(-0.5 * np.square(offsets).sum(2))[..., None] * votes

    weights = np.exp(-focus * np.square(2 * cell_middles - 1) @ (0.25, 1))
    features = np.sqrt(sums) * weights[..., None]
    return features.ravel() / np.linalg.norm(features)


@settings(max_examples=5)
@given(st.integers(4, 12), st.integers(4, 12), st.integers(4, 9), st.integers(1, 4), st.booleans())
def test_hog(height, width, bins, cells, signed):
    images = RNG(0).random((2, height, width, 3), np.float32)
    expected = [plain_hog(image, bins, cells, 1.5, signed) for image in images]
    assert_allclose(hog(images, bins, cells, 1.5, signed=signed), expected, atol=2e-4)


def test_unsigned_hog_ignores_polarity_and_contrast_and_a_blank_has_none(digits):
    image = digits[0][0, ..., None] / 255
    plain, inverted, blank = hog(np.stack([image, 1 - image / 3, 0 * image]), 8, 7, 0, signed=False)
    assert_allclose(plain, inverted, atol=1e-3)
    assert_array_equal(blank, 0)


@pytest.mark.parametrize("filters", [1, 6, 21])
def test_whitening_gives_uncorrelated_filters_in_both_signs(filters, digits):
    images = digits[0][:50, ..., None] / np.float32(255)
    start = np.ones((3, 3, 1, filters), np.float32)
    whiten = jax.jit(partial(make_whitening_kernel, strides=(2, 2), padding="VALID"))
    kernel = whiten(start, images).reshape(9, -1)
    patches = sliding_window_view(images[..., 0], (3, 3), (1, 2))[:, ::2, ::2].reshape(-1, 9)
    variances = np.linalg.svd(patches, compute_uv=False) ** 2 / len(patches)

    pairs = min(9, filters // 2)
    responses = patches @ np.asarray(kernel[:, :pairs])
    expected = np.diag(variances / (variances + variances.mean()))[:pairs, :pairs]
    assert_allclose(responses.T @ responses / len(patches), expected, atol=1e-3)
    assert_array_equal(kernel[:, :pairs], -kernel[:, pairs : 2 * pairs])
    assert_array_equal(kernel[:, 2 * pairs :], 1)


@pytest.mark.parametrize(("shape", "rank"), [((300, 32), 32), ((20, 90), 20), ((64, 64), 3)])
@pytest.mark.parametrize("scale", [0, 1e-8, 1e4])
def test_newton_schulz(shape, rank, scale):
    matrix = RNG(0).normal(size=(shape[0], rank)) @ RNG(1).normal(size=(rank, shape[1]))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values *= (scale > 0) / np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    got = jax.jit(newton_schulz)((scale * matrix).astype(np.float32))
    assert_allclose(got, left * values @ right, atol=1e-3)
