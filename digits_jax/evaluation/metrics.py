"""The usual measures of how well predicted classes match true ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A gain over guessing is measured as a share of the way from guessing to making no mistakes.
_LARGE_GAIN = 0.25
_TINY_GAIN = 0.03
_STANDARD_ERRORS = 3  # A gain of this many is not luck.


def confusion_matrix(labels: NDArray[Any], predicted: NDArray[Any], classes: int) -> NDArray[Any]:
    """Count how often each class is predicted as each class.

    Args:
        labels: Each image's true class.
        predicted: Each image's predicted class.
        classes: The number of classes.

    Returns:
        A matrix of counts, with a row for each true class and a column for each predicted one.
    """
    cells = labels * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def cross_entropy(log_probabilities: NDArray[np.float32], labels: NDArray[Any]) -> float | None:
    """Compute the mean of minus the log-probability of the true class.

    Args:
        log_probabilities: A row for each image and a column for each class.
        labels: Each image's true class.

    Returns:
        The cross-entropy, or None if it is infinite, as a KNN's is once a true class gets no vote.
    """
    of_true_class = log_probabilities[np.arange(len(labels)), labels]
    loss = -of_true_class.mean(dtype=np.float64)
    return float(loss) if np.isfinite(loss) else None


def chance_accuracy(confusion: NDArray[Any], images: int) -> float:
    """Compute the accuracy of guessing each class as often as the model predicts it.

    This is the baseline of Cohen's kappa.

    Args:
        confusion: The model's confusion matrix.
        images: The number of images, including any that got no prediction.

    Returns:
        The accuracy that such guessing would get on average.
    """
    true_counts = confusion.sum(axis=1)
    if np.count_nonzero(true_counts) < 2:
        # With one true class, that baseline would equal the accuracy of any model.
        return 1 / len(confusion)
    return true_counts @ confusion.sum(axis=0) / images**2


def beats_chance(accuracy: float, chance: float, images: int) -> bool:
    """Tell whether an accuracy is clearly better than guessing.

    Args:
        accuracy: The model's accuracy.
        chance: The accuracy of guessing.
        images: The number of images that both are measured on.

    Returns:
        True if the gain is large, or if it is too large to be luck and is not tiny.
    """
    gain = accuracy - chance
    largest_gain = 1 - chance
    luck = _STANDARD_ERRORS * np.sqrt(chance * largest_gain / images)
    return gain > _LARGE_GAIN * largest_gain or gain > max(luck, _TINY_GAIN * largest_gain)
