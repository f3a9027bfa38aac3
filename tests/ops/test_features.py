"""Histograms, whitening and orthogonalising, each against NumPy written from its definition."""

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
from digits_jax.ops.whitening import whitened

RNG = np.random.default_rng
histograms = jax.jit(hog_features, static_argnums=(1, 2, 3), static_argnames="signed")


def plain_histograms(image, bins, cells, focus, signed):
    grey, turn = np.pad(image.mean(2), 1, "edge"), 2 * np.pi if signed else np.pi
    sums = np.zeros((cells, cells, bins))
    middles = np.stack(np.meshgrid(*[(np.arange(cells) + 0.5) / cells] * 2, indexing="ij"), 2)
    for row, column in np.ndindex(image.shape[:2]):
        down = grey[row + 2, column + 1] - grey[row, column + 1]
        across = grey[row + 1, column + 2] - grey[row + 1, column]
        apart = (
            np.arctan2(down, across) - np.arange(bins) * turn / bins + turn / 2
        ) % turn - turn / 2
        votes = np.hypot(down, across) * np.maximum(np.cos(apart) - np.cos(turn / bins), 0)
        offsets = (middles - np.add((row, column), 0.5) / image.shape[:2]) * cells / 0.45
        sums += np.exp(-0.5 * np.square(offsets).sum(2))[..., None] * votes
    features = np.sqrt(sums) * np.exp(-focus * np.square(2 * middles - 1) @ (0.25, 1))[..., None]
    return features.ravel() / np.linalg.norm(features)


@settings(max_examples=5)
@given(st.integers(4, 12), st.integers(4, 12), st.integers(4, 9), st.integers(1, 4), st.booleans())
def test_histograms(height, width, bins, cells, signed):
    images = RNG(0).random((2, height, width, 3), np.float32)
    expected = [plain_histograms(image, bins, cells, 1.5, signed) for image in images]
    assert_allclose(histograms(images, bins, cells, 1.5, signed=signed), expected, atol=2e-4)


def test_unsigned_histograms_ignore_polarity_and_contrast_and_a_blank_has_none(digits):
    image = digits[0][0, ..., None] / 255
    plain, inverted, blank = histograms(
        np.stack([image, 1 - image / 3, 0 * image]), 8, 7, 0, signed=False
    )
    assert_allclose(plain, inverted, atol=1e-3)
    assert_array_equal(blank, 0)


@pytest.mark.parametrize("filters", [1, 6, 21])
def test_whitening_gives_uncorrelated_filters_in_both_signs(filters, digits):
    images, start = (
        digits[0][:50, ..., None] / np.float32(255),
        np.ones((3, 3, 1, filters), np.float32),
    )
    kernel = jax.jit(partial(whitened, strides=(2, 2), padding="VALID"))(start, images).reshape(
        9, -1
    )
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
def test_orthogonalising(shape, rank, scale):
    matrix = RNG(0).normal(size=(shape[0], rank)) @ RNG(1).normal(size=(rank, shape[1]))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values *= (scale > 0) / np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    got = jax.jit(newton_schulz)((scale * matrix).astype(np.float32))
    assert_allclose(got, left * values @ right, atol=1e-3)
