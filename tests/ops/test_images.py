"""Converting to grey and resizing, compared with Pillow, for both NumPy and JAX arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from digits_jax.ops.images import (
    MODEL_GREY_WEIGHTS,
    PICTURE_GREY_WEIGHTS,
    convert_to_grey,
    resize_images,
)

with_both_kinds_of_array = pytest.mark.parametrize(
    "as_array", [np.asarray, jnp.asarray], ids=["numpy", "jax"]
)


def make_images(channels):
    """Make three random images that are 16 pixels high and 20 wide."""
    return np.random.default_rng(0).integers(0, 256, (3, 16, 20, channels), np.uint8)


@with_both_kinds_of_array
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_grey_matches_pillow(as_array, channels):
    images = make_images(channels)
    expected = [np.asarray(Image.fromarray(image.squeeze()).convert("L")) for image in images]
    given = as_array(images)
    grey = convert_to_grey(given, MODEL_GREY_WEIGHTS)
    assert isinstance(grey, jax.Array) == isinstance(given, jax.Array)
    assert grey.shape == (3, 16, 20, 1)
    assert grey.dtype == np.float32
    assert_allclose(grey[..., 0], expected, atol=0.51)  # Pillow rounds to whole levels.


@with_both_kinds_of_array
@pytest.mark.parametrize(
    ("weights", "red"), [(MODEL_GREY_WEIGHTS, 0.299), (PICTURE_GREY_WEIGHTS, 0.2989)]
)
def test_the_weights_are_those_that_saved_models_depend_on(as_array, weights, red):
    pure_colours = np.eye(3, dtype=np.uint8).reshape(1, 1, 3, 3)
    grey = convert_to_grey(as_array(pure_colours), weights)
    assert_array_equal(grey.ravel(), np.array([red, 0.587, 0.114], np.float32))


@with_both_kinds_of_array
@pytest.mark.parametrize(("height", "width"), [(8, 12), (28, 30)])
def test_resizing_matches_pillow(as_array, height, width):
    images = make_images(channels=3)
    resized = resize_images(as_array(images), height, width)
    assert resized.shape == (3, height, width, 3)
    last_channel = Image.fromarray(images[1, ..., 2]).convert("F")
    expected = last_channel.resize((width, height), Image.Resampling.BILINEAR)
    assert_allclose(resized[1, ..., 2], expected, atol=1e-3)
