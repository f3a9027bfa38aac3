"""The interface that every task implements.

A model gives logits (raw scores). A task knows what those and the labels mean, so nothing else
has to assume their shapes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.evaluation.calibration import Calibration
from digits_jax.evaluation.trained_model import LogProbabilities


class Predictions(NamedTuple):
    """A model's answers for some images.

    Attributes:
        labels: The answer for each image, in the same form as a split's labels.
        confidence: The probability that the model gives to each answer.
    """

    labels: NDArray[Any]
    confidence: NDArray[np.float32]


class Task(ABC):
    """A kind of problem. `make_targets`, `loss` and `batch_accuracy` run inside `train_step`."""

    @abstractmethod
    def encode_labels(self, labels: NDArray[Any], class_names: Sequence[str]) -> NDArray[np.int32]:
        """Turn a split's labels into the numbers that `train_step` takes.

        Args:
            labels: The training split's labels.
            class_names: The model's class names.

        Returns:
            A number, or a row of numbers, for each image.
        """

    @abstractmethod
    def make_targets(self, labels: Array, logits: Array, label_smoothing: ArrayLike) -> Array:
        """Turn a batch's labels into what the loss compares the logits with.

        Args:
            labels: The batch's labels.
            logits: The model's outputs, whose shape the targets may depend on.
            label_smoothing: The value of `config.train.label_smoothing`.

        Returns:
            The targets.
        """

    @abstractmethod
    def loss(self, logits: Array, targets: Array) -> Array:
        """Compute the loss that is used unless `config.loss.name` names another.

        Args:
            logits: The model's outputs for a batch.
            targets: What `make_targets` gave for it.

        Returns:
            The loss of each image.
        """

    @abstractmethod
    def batch_accuracy(self, logits: Array, labels: Array) -> Array:
        """Measure a training batch, for the log.

        Args:
            logits: The model's outputs for the batch.
            labels: The batch's labels.

        Returns:
            The share of its images that are right.
        """

    @abstractmethod
    def chance_loss(self, classes: int) -> float:
        """Give the value of `loss` for a model that only guesses.

        Args:
            classes: The number of classes.

        Returns:
            The mean loss of such a model.
        """

    @abstractmethod
    def decode(
        self, log_probabilities: LogProbabilities, class_names: Sequence[str]
    ) -> Predictions:
        """Turn a model's outputs into its answers.

        Args:
            log_probabilities: The model's outputs for some images.
            class_names: The model's class names.

        Returns:
            The answer for each image, and its probability.
        """

    @abstractmethod
    def score(
        self, log_probabilities: LogProbabilities, split: Split, class_names: Sequence[str]
    ) -> dict[str, Any]:
        """Measure a model on a split.

        Args:
            log_probabilities: The model's outputs for the split's images.
            split: The split, which has at least one image.
            class_names: The model's class names.

        Returns:
            The metrics for results.json, which include `accuracy` and `loss`.
        """

    @abstractmethod
    def calibrate(
        self, log_probabilities: LogProbabilities, split: Split, class_names: Sequence[str]
    ) -> Calibration | None:
        """Find the correction that makes a model's confidence match its accuracy.

        Args:
            log_probabilities: The model's uncalibrated outputs for the split's images.
            split: The validation split.
            class_names: The model's class names.

        Returns:
            The calibration, or None if the split has no image to measure it on.
        """

    @abstractmethod
    def explain_guessing(self, scores: Mapping[str, Any]) -> str | None:
        """Check whether a model is any better than guessing.

        Args:
            scores: What `score` gave.

        Returns:
            None if it is better. Otherwise a clause that says how it compares, for a message.
        """
