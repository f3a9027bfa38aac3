"""What a run keeps of its data: enough to draw its report, and to compare it with another run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.text_lines import measure_widths, pad_lines

_SAMPLED_CLASSES = 12
_SAMPLES_OF_A_CLASS = 10
_MISTAKES_KEPT = 24
_NO_CLASS = -1  # The prediction for a picture in which no digit, or several, were found.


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
            predicted: The predicted class of each held-out image.
            confidence: The probability of each prediction.

        Returns:
            The examples.
        """
        if train.has_lines:
            return cls._of_lines(train, held_out, predicted, confidence)
        if held_out.unread is not None:
            predicted = np.where(held_out.unread, _NO_CLASS, predicted)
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

    @classmethod
    def _of_lines(cls, train, held_out, predicted, confidence):  # TEMPORARY: to be rewritten.
        samples = sample_evenly(train, 24)
        wrong = np.flatnonzero(predicted != held_out.labels)
        worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES_KEPT]]

        def pad(lines):
            if not len(lines):
                return np.zeros((0, *train.image_shape), np.int16)
            return pad_lines(lines, measure_widths(lines).max())

        def code_points(texts):
            return np.ascontiguousarray(texts).view(np.uint32).reshape(-1, texts.itemsize // 4)

        return cls(
            pad(samples.images),
            code_points(samples.labels),
            code_points(held_out.labels),
            code_points(predicted),
            pad(held_out.images[worst]),
            worst,
            confidence[worst],
        )
