"""What a run keeps of its data: enough to draw its report, and to compare it with another run.

This is for a classifier's run. line_examples.py is for a reader's.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.evaluation.line_examples import LineExamples

_SAMPLED_CLASSES = 12
_SAMPLES_OF_A_CLASS = 10
_MISTAKES_KEPT = 24


class Examples(NamedTuple):
    """The content of examples.safetensors. The fields' names are part of that file's format.

    Attributes:
        samples: A few training images of each of the first classes.
        sample_labels: Their classes.
        labels: The true class of every held-out image.
        predicted: Its predicted class, or -1 for a picture in which no digit or several were found.
        mistakes: The held-out images that the model got wrong with the most confidence.
        mistake_rows: Their positions in the held-out split.
        mistake_confidence: The probability that the model gave to each wrong class.
    """

    samples: NDArray[np.uint8]
    sample_labels: NDArray[np.int32]
    labels: NDArray[np.int16]
    predicted: NDArray[np.int16]
    mistakes: NDArray[np.uint8]
    mistake_rows: NDArray[np.int64]
    mistake_confidence: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        train: Split,
        held_out: Split,
        predicted: NDArray[np.intp],
        confidence: NDArray[np.float32],
    ) -> "Examples":
        """Pick what to keep.

        Args:
            train: The training split.
            held_out: The split that the run is scored on.
            predicted: The predicted class of each held-out image, or -1 if it has none.
            confidence: The probability of each prediction.

        Returns:
            The examples.
        """
        rows_by_class = [np.flatnonzero(train.labels == label) for label in range(_SAMPLED_CLASSES)]
        sampled = np.concatenate([rows[:_SAMPLES_OF_A_CLASS] for rows in rows_by_class])
        wrong = np.flatnonzero((predicted != held_out.labels) & (predicted >= 0))
        surest_first = np.argsort(-confidence[wrong], kind="stable")
        worst = wrong[surest_first[:_MISTAKES_KEPT]]
        return cls(
            samples=train.images[sampled].clip(0, 255).astype(np.uint8),
            sample_labels=train.labels[sampled],
            labels=held_out.labels.astype(np.int16),
            predicted=predicted.astype(np.int16),
            mistakes=held_out.images[worst].clip(0, 255).astype(np.uint8),
            mistake_rows=worst,
            mistake_confidence=confidence[worst],
        )


def choose_examples(
    train: Split, held_out: Split, predicted: NDArray[Any], confidence: NDArray[np.float32]
) -> dict[str, NDArray[Any]]:
    """Pick what a run of either task keeps.

    Args:
        train: The training split.
        held_out: The split that the run is scored on. It may be empty.
        predicted: The predicted class or string of each held-out image.
        confidence: The probability of each prediction.

    Returns:
        The arrays of examples.safetensors, by name.
    """
    if train.has_lines:
        return LineExamples.of(train, held_out, predicted, confidence).to_arrays()
    return Examples.of(train, held_out, predicted, confidence)._asdict()
