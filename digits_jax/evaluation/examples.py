"""What a run keeps of its data: enough to draw its report, and to pair it with another run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.evaluation.metrics import predictions

_CLASSES, _EACH, _MISTAKES = 12, 10, 24


class Examples(NamedTuple):
    samples: NDArray[np.uint8]  # A few training images of the first classes.
    sample_labels: NDArray[np.int32]
    labels: NDArray[np.int16]  # Of every held-out image.
    predicted: NDArray[np.int16]  # It is -1 for a picture that gave no digit, or several.
    mistakes: NDArray[np.uint8]  # The most confident.
    mistake_rows: NDArray[np.int64]
    mistake_confidence: NDArray[np.float32]

    @classmethod
    def of(
        cls, train: Split, held_out: Split, log_probabilities: NDArray[np.float32]
    ) -> "Examples":
        shown = np.concatenate([np.flatnonzero(train.labels == n)[:_EACH] for n in range(_CLASSES)])
        predicted = predictions(log_probabilities, held_out.unread)
        confidence = np.exp(log_probabilities.max(1))
        wrong = np.flatnonzero((predicted != held_out.labels) & (predicted >= 0))
        worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES]]
        return cls(
            train.images[shown].clip(0, 255).astype(np.uint8),
            train.labels[shown],
            held_out.labels.astype(np.int16),
            predicted.astype(np.int16),
            held_out.images[worst].clip(0, 255).astype(np.uint8),
            worst,
            confidence[worst],
        )
