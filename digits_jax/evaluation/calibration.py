"""Making a confidence of 90% mean right nine times in ten, and measuring whether it does."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BINS = 15
_FITTED = 20_000  # Images. Two numbers need no more.


class Calibration(NamedTuple):
    """softmax(log(p + floor) / temperature), which keeps the order of the classes.

    The floor is what gives a KNN's unanimous vote less than certainty.
    """

    temperature: float
    log_floor: float

    def __call__(self, log_probabilities: Any) -> Any:
        """For NumPy's arrays and JAX's alike."""
        xp = log_probabilities.__array_namespace__()
        scaled = (
            xp.log(xp.exp(log_probabilities) + np.exp(self.log_floor).item()) / self.temperature
        )
        scaled -= scaled.max(1, keepdims=True)
        return scaled - xp.log(xp.exp(scaled).sum(1, keepdims=True))

    @classmethod
    def fit(
        cls, log_probabilities: NDArray[np.float32], labels: NDArray[np.int32]
    ) -> "Calibration":
        """The least cross-entropy. As in Platt scaling, the labels allow for one unseen mistake."""
        from scipy.optimize import minimize  # Slow to import, and prediction has no use for it.

        rows = slice(None, None, -(-len(labels) // _FITTED))
        scores, labels = log_probabilities[rows].astype(float), labels[rows]

        def loss(point: NDArray[np.float64]) -> float:
            fitted = cls(np.exp(point[0]), point[1])(scores)
            return -(fitted[np.arange(len(labels)), labels].sum() + fitted.mean()) / len(labels)

        best = minimize(loss, (0, -5), bounds=((-3, 3), (-30, 0))).x
        return cls(float(np.exp(best[0])), float(best[1]))


def reliability(confidence: NDArray[Any], right: NDArray[np.bool_]) -> dict[str, Any]:
    """The expected calibration error over equal bins of confidence, and the bins that it sums."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    images, claimed, hits = (np.bincount(bins, w, BINS) for w in (None, confidence, right))
    used = images > 0
    return {
        "calibration_error": float(abs(claimed - hits).sum() / len(bins)),
        "reliability": {
            "images": images[used].tolist(),
            "confidence": (claimed[used] / images[used]).tolist(),
            "accuracy": (hits[used] / images[used]).tolist(),
        },
    }
