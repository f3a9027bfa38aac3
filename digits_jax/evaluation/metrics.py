"""Scores of predictions against labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.evaluation.calibration import reliability
from digits_jax.evaluation.significance import interval


def score(log_probabilities: NDArray[np.float32], labels: NDArray[np.int32]) -> dict[str, Any]:
    """Accuracy, cross-entropy, each class's precision and recall, confusion and calibration.

    The matrix has a row for each true class. A share of nothing is 0, as in scikit-learn. The loss
    is None when it is infinite, as a KNN's is once a true class gets no vote.
    """
    count, classes = log_probabilities.shape
    predicted = log_probabilities.argmax(1)
    cells = labels * classes + predicted
    confusion = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    right = confusion.diagonal()
    loss = -log_probabilities[np.arange(count), labels].mean(dtype=np.float64)
    return {
        "accuracy": float(right.sum() / count),
        "accuracy_interval": list(interval(int(right.sum()), count)),
        "loss": float(loss) if np.isfinite(loss) else None,
        "precision": (right / np.maximum(confusion.sum(0), 1)).tolist(),
        "recall": (right / np.maximum(confusion.sum(1), 1)).tolist(),
        "confusion": confusion.tolist(),
        **reliability(np.exp(log_probabilities.max(1)), predicted == labels),
    }
