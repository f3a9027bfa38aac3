"""Classification: each image has one label, which is the number of its class."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.evaluation import metrics
from digits_jax.evaluation.calibration import Calibration, measure_calibration
from digits_jax.evaluation.significance import compute_wilson_interval
from digits_jax.evaluation.trained_model import LogProbabilities
from digits_jax.tasks.task import Predictions, Task


class Classification(Task):
    """One class for each image. `Task` describes each method's arguments and result."""

    def encode_labels(self, labels: NDArray[Any], class_names: Sequence[str]) -> NDArray[np.int32]:
        """Give the labels as they are, since they are class numbers already."""
        return labels

    def make_targets(self, labels: Array, logits: Array, label_smoothing: ArrayLike) -> Array:
        """Give one-hot rows, with the share `label_smoothing` spread over all the classes."""
        one_hot = jax.nn.one_hot(labels, logits.shape[1])
        return optax.smooth_labels(one_hot, label_smoothing)

    def loss(self, logits: Array, targets: Array) -> Array:
        """Give each image's cross-entropy."""
        return optax.softmax_cross_entropy(logits, targets)

    def batch_accuracy(self, logits: Array, labels: Array) -> Array:
        """Give the share of images whose highest logit is that of their label."""
        return jnp.mean(logits.argmax(axis=-1) == labels)

    def chance_loss(self, classes: int) -> float:
        """Give the cross-entropy of equal probabilities for all the classes."""
        return math.log(classes)

    def decode(
        self, log_probabilities: LogProbabilities, class_names: Sequence[str]
    ) -> Predictions:
        """Give each image's likeliest class."""
        return Predictions(log_probabilities.argmax(axis=1), np.exp(log_probabilities.max(axis=1)))

    def score(
        self, log_probabilities: LogProbabilities, split: Split, class_names: Sequence[str]
    ) -> dict[str, Any]:
        """Give the accuracy, cross-entropy, precision, recall, confusion and calibration error.

        An unread picture is a mistake that is in no column of the confusion matrix. As in
        `predict_proba`, it has the same probability for every class.
        """
        images, classes = log_probabilities.shape
        if split.unread is not None:
            uniform = np.float32(-np.log(classes))
            log_probabilities = np.where(split.unread[:, None], uniform, log_probabilities)
        predicted, confidence = self.decode(log_probabilities, class_names)
        read = np.ones(images, bool) if split.unread is None else ~split.unread

        confusion = metrics.confusion_matrix(split.labels[read], predicted[read], classes)
        right = confusion.diagonal()
        # A class that is never predicted, or has no image, scores 0, as in scikit-learn.
        times_predicted = np.maximum(confusion.sum(axis=0), 1)
        times_present = np.maximum(np.bincount(split.labels, minlength=classes), 1)
        return {
            "accuracy": float(right.sum() / images),
            "accuracy_interval": list(compute_wilson_interval(int(right.sum()), images)),
            "loss": metrics.cross_entropy(log_probabilities, split.labels),
            "precision": (right / times_predicted).tolist(),
            "recall": (right / times_present).tolist(),
            "confusion": confusion.tolist(),
            "unread": int(images - read.sum()),
            **measure_calibration(confidence, read & (predicted == split.labels)),
        }

    def calibrate(
        self, log_probabilities: LogProbabilities, split: Split, class_names: Sequence[str]
    ) -> Calibration | None:
        """Fit a temperature to the images that could be read."""
        read = np.ones(len(split), bool) if split.unread is None else ~split.unread
        if not read.any():
            return None
        return Calibration.fit(log_probabilities[read], split.labels[read])

    def explain_guessing(self, scores: Mapping[str, Any]) -> str | None:
        """Compare the accuracy with that of guessing each class as often as the model does."""
        confusion = np.array(scores["confusion"])
        images = confusion.sum() + scores["unread"]
        accuracy = scores["accuracy"]
        chance = metrics.chance_accuracy(confusion, images)
        if metrics.beats_chance(accuracy, chance, images):
            return None
        return f"{accuracy:.1%} of {images:,} images are right, and guessing would get {chance:.1%}"
