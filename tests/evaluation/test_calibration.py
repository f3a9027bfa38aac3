"""Fitting a calibration, and measuring the calibration error."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import log_softmax

import digits_jax
from digits_jax.evaluation.calibration import Calibration, measure_calibration


@pytest.mark.parametrize("temperature", [0.4, 2.5])
def test_it_finds_a_known_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (8000, 10))
    # Adding Gumbel noise and taking the largest draws a class with the softmax's probabilities.
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    scores = log_softmax(logits * temperature, 1).astype(np.float32)
    assert Calibration.fit(scores, labels).temperature == pytest.approx(temperature, rel=0.08)


def test_no_mistake_in_twenty_is_not_certainty():
    scores = log_softmax(3 * np.eye(10).repeat(2, 0), 1)
    calibration = Calibration.fit(scores, labels=scores.argmax(1))
    assert np.exp(calibration(scores)).max() < 0.97


def test_the_error_by_hand():
    measured = measure_calibration(np.array([1, 1, 0.5, 0.5]), np.array([True, False, True, True]))
    assert measured["calibration_error"] == pytest.approx(0.5 * 0.5 + 0.5 * 0.5)
    bins = measured["reliability"]
    assert bins == {"images": [2, 2], "confidence": [0.5, 1], "accuracy": [1, 0.5]}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["mnist_dnn", "mnist_knn"])
def test_a_run_with_validation_data_is_calibrated(recipe, quick, digits):
    # Label smoothing makes a network less confident than it should be.
    overrides = {} if "knn" in recipe else {"train__label_smoothing": 0.5, "train__epochs": 6}
    run = quick(recipe, data__validation_fraction=0.25, **overrides)
    model = digits_jax.load(run.workdir)
    calibrated = model.predict_proba(digits[0])
    labels = model.predict(digits[0])
    assert run.results["calibrated"]
    assert run.results["calibration_error"] < 0.08
    assert 0 < calibrated.min() < calibrated.max() < 1
    assert_array_equal(calibrated, run.predictor.predict_proba(digits[0]))
    model.calibration = None
    assert_array_equal(model.predict(digits[0]), labels)
