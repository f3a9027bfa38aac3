"""Tests of predicting from arrays in Python.

The fixture `quick` trains a small model briefly, and `digits` gives MNIST images and their labels.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from digits_jax.errors import DataError


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["svhn_bn", "mnist_deep_cnn", "svhn_knn"])
def test_a_prediction_does_not_depend_on_the_rest_of_its_batch(quick, digits, recipe):
    fields = {} if "knn" in recipe else {"model__batch_norm": True}
    predictor = quick(recipe, **fields).predictor
    images, _ = digits
    together = predictor.predict_proba(images)
    assert_allclose(together.sum(1), 1, rtol=1e-5)
    assert_allclose(predictor.predict_proba(images[::-1])[::-1], together, atol=1e-5)
    for count in (0, 1, 9, 257):
        assert_allclose(predictor.predict_proba(images[:count]), together[:count], atol=1e-5)


def test_the_same_digits_in_any_shape_or_scale_give_the_same_answer(quick, digits):
    predictor = quick().predictor
    images = digits[0][:20]
    expected = predictor.predict_proba(images)
    for variant in (images / 255, images.reshape(20, -1), images[..., None], images.tolist()):
        assert_allclose(predictor.predict_proba(variant), expected, atol=1e-5)
    assert_array_equal(predictor.predict(images[3]), expected[3:4].argmax(1))


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (np.zeros((2, 1000)), r"shape \(28, 28, 1\)"),
        (np.full((2, 784), np.nan), "pixel of nan"),
        (np.full((2, 784), -1), "pixel of -1"),
        (np.full((2, 784), "a"), "must be numbers"),
    ],
)
def test_a_bad_array_is_refused(quick, images, cause):
    with pytest.raises(DataError, match=cause):
        quick().predictor.predict(images)


def test_subtracting_each_images_mean_makes_brightness_irrelevant(quick, digits):
    predictor = quick(preprocess__centre="own_mean").predictor
    dim = digits[0][:20] // 2
    assert_allclose(predictor.predict_proba(dim + 100), predictor.predict_proba(dim), atol=1e-4)
