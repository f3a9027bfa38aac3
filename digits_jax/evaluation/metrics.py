"""Scores of predictions against labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.evaluation.calibration import reliability
from digits_jax.evaluation.significance import interval

_LARGE_GAIN, _TINY_GAIN = 0.25, 0.03  # Shares of the way from guessing to no mistakes.
_STANDARD_ERRORS = 3


def predictions(
    log_probabilities: NDArray[np.float32], unread: NDArray[np.bool_] | None = None
) -> NDArray[np.intp]:
    """Each image's likeliest class, or -1 for a picture that gave no digit or several."""
    best = log_probabilities.argmax(1)
    return best if unread is None else np.where(unread, -1, best)


def score(
    log_probabilities: NDArray[np.float32],
    labels: NDArray[np.int32],
    unread: NDArray[np.bool_] | None = None,
) -> dict[str, Any]:
    """Accuracy, cross-entropy, each class's precision and recall, confusion and calibration.

    The matrix has a row for each true class. A share of nothing is 0, as in scikit-learn. The loss
    is None when it is infinite, as a KNN's is once a true class gets no vote.

    An `unread` picture is a mistake that is in no column of the matrix. As in `predict_proba`, it
    has the same probability for every class.
    """
    count, classes = log_probabilities.shape
    predicted = predictions(log_probabilities, unread)
    read = predicted >= 0
    log_probabilities = np.where(read[:, None], log_probabilities, np.float32(-np.log(classes)))
    cells = labels[read] * classes + predicted[read]
    confusion = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    right = confusion.diagonal()
    loss = -log_probabilities[np.arange(count), labels].mean(dtype=np.float64)
    return {
        "accuracy": float(right.sum() / count),
        "accuracy_interval": list(interval(int(right.sum()), count)),
        "loss": float(loss) if np.isfinite(loss) else None,
        "precision": (right / np.maximum(confusion.sum(0), 1)).tolist(),
        "recall": (right / np.maximum(np.bincount(labels, minlength=classes), 1)).tolist(),
        "confusion": confusion.tolist(),
        "unread": int(count - read.sum()),
        **reliability(np.exp(log_probabilities.max(1)), predicted == labels),
    }


def no_better_than_guessing(scores: Mapping[str, Any]) -> str | None:
    """A clause that says so if the `scores` of `score` are what guessing would get, else None.

    The guesser names each class as often as the model does, as in Cohen's kappa. A clear gain over
    it is one that is large, or else too large to be luck and not tiny.
    """
    confusion, accuracy = np.array(scores["confusion"]), scores["accuracy"]
    count = confusion.sum() + scores["unread"]
    true_counts = confusion.sum(1)
    chance = true_counts @ confusion.sum(0) / count**2
    if np.count_nonzero(true_counts) < 2:  # With one class, kappa would call any model a guesser.
        chance = 1 / len(confusion)
    gain, room = accuracy - chance, 1 - chance
    luck = _STANDARD_ERRORS * np.sqrt(chance * room / count)
    if gain > _LARGE_GAIN * room or gain > max(luck, _TINY_GAIN * room):
        return None
    return f"{accuracy:.1%} of {count:,} images are right, and guessing would get {chance:.1%}"
