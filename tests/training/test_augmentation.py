import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates

from digits_jax.training.augmentation import DISTORTIONS, distort

ALL = frozenset(DISTORTIONS)
WARPS = ALL - {"polarity"}
PLACES = np.indices((20, 30), np.float32).transpose(1, 2, 0)  # Each pixel holds its own place.
compiled = jax.jit(distort, static_argnums=1)


def changed(images, used=WARPS, seed=0, step=0, **strengths):
    key = jax.random.fold_in(jax.random.key(seed), step)
    return np.asarray(compiled(images, used, dict.fromkeys(ALL, 0.0) | strengths, key))


def moves(**strengths):
    """How far from where each pixel of the middle was read, for 200 images."""
    return (changed(np.tile(PLACES, (200, 1, 1, 1)), **strengths) - PLACES)[:, 5:15, 10:20]


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_resampling_matches_scipy(step):
    images = np.random.default_rng(0).random((3, 20, 30, 2), np.float32)
    strengths = {"rotation": 30.0, "zoom": 0.3, "shear": 0.3, "shift": 0.3}
    places = changed(np.tile(PLACES, (3, 1, 1, 1)), step=step, **strengths).transpose(0, 3, 1, 2)
    for image, got, place in zip(
        images, changed(images, step=step, **strengths), places, strict=True
    ):
        assert_allclose(got[..., 1], map_coordinates(image[..., 1], place, order=1), atol=1e-4)


@pytest.mark.parametrize(
    ("strength", "most"),
    [
        ({}, (0, 0)),
        ({"shift": 0.1}, (2, 3)),
        ({"zoom": 0.2}, (0.9, 0.9)),
        ({"shear": 0.2}, (0, 0.9)),
        ({"rotation": 10.0}, (0.85, 0.85)),
    ],
    ids=str,
)
def test_each_change_goes_as_far_as_its_strength_says_and_both_ways(strength, most):
    moved = moves(**strength)
    assert_allclose(moved.max((0, 1, 2)), most, rtol=0.05, atol=1e-4)
    assert_allclose(-moved.min((0, 1, 2)), most, rtol=0.05, atol=1e-4)


def test_polarity_turns_its_share_of_images_about_their_means():
    images = np.random.default_rng(0).random((2000, 2, 2, 1), np.float32)
    got = changed(images, frozenset({"polarity"}), polarity=0.3)
    turned = (got != images).any((1, 2, 3))
    assert turned.mean() == pytest.approx(0.3, abs=0.03)
    assert_allclose(
        (got + images)[turned] / 2 - images[turned].mean((1, 2), keepdims=True), 0, atol=1e-6
    )


def test_the_key_decides_the_draws():
    first = moves(shift=0.1)
    assert_array_equal(first, moves(shift=0.1))
    assert not np.allclose(first, moves(shift=0.1, step=1))
    assert not np.allclose(first, moves(shift=0.1, seed=1))
