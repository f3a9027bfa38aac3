"""A model's preprocessing: grey, size, centring and standardising."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from digits_jax import load_config
from digits_jax.models.preprocess import Preprocess


def preprocess(images, **fields):
    """Preprocess images with the given fields of `config.preprocess`."""
    config = load_config("mnist_knn", {f"preprocess.{name}": v for name, v in fields.items()})
    return jax.jit(Preprocess(config.preprocess, images.shape[1:]).__call__)(images)


@pytest.mark.parametrize(("channels", "size"), [(1, 28), (2, 0), (3, 8), (4, 0)])
def test_grey_and_size_match_pillow(channels, size):
    image = np.random.default_rng(0).integers(0, 256, (16, 20, channels), np.uint8)
    expected = Image.fromarray(image.squeeze()).convert("L").convert("F")
    expected = expected.resize((size or 20, size or 16), Image.Resampling.BILINEAR)
    got = preprocess(image[None], grey=True, size=size)
    assert_allclose(255 * got[0, ..., 0], expected, atol=0.6)


def test_standardising_undoes_brightness_and_contrast_and_leaves_a_blank_blank(digits):
    image = digits[0][0, ..., None].astype(np.float32)
    images = np.stack([image, 50 + image / 2, 0 * image + 7])
    plain, faint, blank = preprocess(images, centre="own_mean", standardise=True)
    assert (plain.mean(), plain.std()) == pytest.approx((0, 1), abs=0.02)
    assert_allclose(faint, plain, rtol=0.02)
    assert_allclose(blank, 0, atol=1e-3)
