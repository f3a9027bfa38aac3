"""Calibrating a model's confidence, and measuring how well it is calibrated.

A model's confidence is the probability that it gives to the class that it predicts. The model is
"calibrated" if that can be taken at face value: of the predictions made with 90% confidence, nine
in ten are right. Most models are not, so their probabilities are adjusted after training.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.ops.sampling import sample_evenly

_CONFIDENCE_BINS = 15
_MAX_IMAGES_TO_FIT = 20_000  # Only two numbers are fitted, so more images would add nothing.

# Where the search for the logarithms of the temperature and the floor starts, and its limits.
_INITIAL_LOG_TEMPERATURE = 0
_INITIAL_LOG_FLOOR = -5
_LOG_TEMPERATURE_BOUNDS = (-3, 3)
_LOG_FLOOR_BOUNDS = (-30, 0)
_EPSILON = 1e-12  # This keeps a logarithm finite.


class Calibration(NamedTuple):
    """An adjustment that turns probabilities p into softmax(log(p + floor) / temperature).

    This is temperature scaling with one addition, the floor. It keeps the order of the classes, so
    it changes no prediction.

    Attributes:
        temperature: A value above 1 makes the model less confident, and one below 1 more so.
        log_floor: The logarithm of a small amount that is added to every probability. Without it,
            a nearest-neighbour model whose neighbours all agree would be 100% confident at any
            temperature.
    """

    temperature: float
    log_floor: float

    def __call__(self, log_probabilities: Any) -> Any:
        """Calibrate a model's output.

        Args:
            log_probabilities: A NumPy or JAX array whose last axis has the classes.

        Returns:
            The calibrated log-probabilities, as the same kind of array.
        """
        xp = log_probabilities.__array_namespace__()  # This is `numpy` or `jax.numpy`.
        floor = np.exp(self.log_floor).item()
        logits = xp.log(xp.exp(log_probabilities) + floor) / self.temperature
        # The rest is log-softmax. Subtracting the largest logit first keeps `exp` in range.
        logits -= logits.max(axis=-1, keepdims=True)
        return logits - xp.log(xp.exp(logits).sum(axis=-1, keepdims=True))

    @classmethod
    def fit(
        cls, log_probabilities: NDArray[np.float32], labels: NDArray[np.int32]
    ) -> "Calibration":
        """Find the temperature and floor that give the lowest cross-entropy loss.

        Args:
            log_probabilities: The model's output for images that it was not trained on, with the
                shape (images, classes).
            labels: Each image's true class.

        Returns:
            The best calibration.
        """
        uncalibrated = sample_evenly(log_probabilities, _MAX_IMAGES_TO_FIT).astype(float)
        labels = sample_evenly(labels, _MAX_IMAGES_TO_FIT)
        count = len(labels)

        def loss_fn(calibration: Calibration) -> float:
            calibrated = calibration(uncalibrated)
            of_true_classes = calibrated[np.arange(count), labels].sum()
            # Add one imaginary image that is equally likely to be of any class. Otherwise a model
            # that made no mistake here would become fully certain. Platt's method does likewise.
            of_imaginary_image = calibrated.mean()
            return -(of_true_classes + of_imaginary_image) / count

        return _find_best_calibration(loss_fn)

    @classmethod
    def fit_to_outcomes(
        cls,
        compute_confidence: Callable[["Calibration"], NDArray[np.float64]],
        is_right: NDArray[np.bool_],
    ) -> "Calibration":
        """Find the temperature and floor whose confidence best predicts which answers are right.

        Args:
            compute_confidence: A function that gives each answer's confidence under a calibration.
            is_right: Whether each answer is right.

        Returns:
            The calibration with the lowest binary cross-entropy.
        """
        # As in Platt's method, the targets stop short of 0 and 1 by one imaginary answer each.
        # Otherwise a model that made no mistake here would become fully certain.
        right = is_right.sum()
        wrong = len(is_right) - right
        targets = np.where(is_right, (right + 1) / (right + 2), 1 / (wrong + 2))

        def loss_fn(calibration: Calibration) -> float:
            confidence = compute_confidence(calibration).clip(_EPSILON, 1 - _EPSILON)
            return -np.mean(targets * np.log(confidence) + (1 - targets) * np.log1p(-confidence))

        return _find_best_calibration(loss_fn)


def _find_best_calibration(loss_fn: Callable[[Calibration], float]) -> Calibration:
    """Search for the calibration with the lowest loss."""
    from scipy.optimize import minimize  # It is slow to import, and predicting doesn't need it.

    def make_calibration(parameters: NDArray[np.float64]) -> Calibration:
        log_temperature, log_floor = parameters
        return Calibration(float(np.exp(log_temperature)), float(log_floor))

    solution = minimize(
        lambda parameters: loss_fn(make_calibration(parameters)),
        (_INITIAL_LOG_TEMPERATURE, _INITIAL_LOG_FLOOR),
        bounds=(_LOG_TEMPERATURE_BOUNDS, _LOG_FLOOR_BOUNDS),
    )
    return make_calibration(solution.x)


def measure_calibration(confidence: NDArray[Any], correct: NDArray[np.bool_]) -> dict[str, Any]:
    """Measure how well a model's confidence matches its accuracy.

    The predictions are sorted by their confidence into 15 bins of equal width. In a calibrated
    model, each bin's mean confidence equals its accuracy.

    Args:
        confidence: Each prediction's confidence, from 0 to 1.
        correct: Whether each prediction was right.

    Returns:
        Two entries of results.json. "calibration_error" is the expected calibration error: the gap
        between a bin's confidence and its accuracy, averaged with each bin weighted by its size.
        "reliability" lists the size, mean confidence and accuracy of each bin that isn't empty.
    """
    # A confidence of exactly 1 goes into the last bin.
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    image_counts = np.bincount(bins, minlength=_CONFIDENCE_BINS)
    confidence_sums = np.bincount(bins, weights=confidence, minlength=_CONFIDENCE_BINS)
    correct_counts = np.bincount(bins, weights=correct, minlength=_CONFIDENCE_BINS)
    calibration_error = abs(confidence_sums - correct_counts).sum() / len(confidence)
    used = image_counts > 0
    return {
        "calibration_error": float(calibration_error),
        "reliability": {
            "images": image_counts[used].tolist(),
            "confidence": (confidence_sums[used] / image_counts[used]).tolist(),
            "accuracy": (correct_counts[used] / image_counts[used]).tolist(),
        },
    }
