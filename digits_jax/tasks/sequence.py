"""The sequence task: each image is a line, and its label is the string that the line shows.

The class names are the alphabet, and the labels stay text. A model's outputs are an array of
objects, with an array of shape (frames, codes) for each line. ops/ctc.py explains those words.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.evaluation import metrics, string_metrics
from digits_jax.evaluation.calibration import Calibration, measure_calibration
from digits_jax.evaluation.significance import compute_wilson_interval
from digits_jax.evaluation.trained_model import LogProbabilities
from digits_jax.ops import ctc
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.text_lines import as_object_array, group_rows
from digits_jax.tasks.task import Predictions, Task

_MAX_LINES_TO_CALIBRATE = 2000  # Only two numbers are fitted, so more lines would add little.


class SequenceTask(Task):
    """A string for each image. `Task` describes each method's arguments and result."""

    def encode_labels(self, labels: NDArray[Any], class_names: Sequence[str]) -> NDArray[np.int32]:
        """Give a row of codes for each string."""
        return ctc.encode(labels.tolist(), class_names)

    def make_targets(self, labels: Array, logits: Array, label_smoothing: ArrayLike) -> Array:
        """Give the labels as they are: each string's codes, and then blanks."""
        return labels

    def loss(self, logits: Array, targets: Array) -> Array:
        """Give each line's CTC loss, which is minus the log-probability of its whole string."""
        no_frame_is_padding = jnp.zeros(logits.shape[:2])
        is_label_padding = (targets == ctc.BLANK).astype(jnp.float32)
        return optax.ctc_loss(logits, no_frame_is_padding, targets, is_label_padding)

    def batch_accuracy(self, logits: Array, labels: Array) -> Array:
        """Give the share of lines that are read exactly right."""
        read = ctc.decode_best_path(logits)
        columns = max(read.shape[1], labels.shape[1])

        def pad(codes: Array) -> Array:
            return jnp.pad(codes, ((0, 0), (0, columns - codes.shape[1])))

        return jnp.mean((pad(read) == pad(labels)).all(axis=1))

    def chance_loss(self, classes: int) -> float:
        """Give the loss of guessing one character. Guessing a longer string loses more."""
        return math.log(classes + 1)

    def decode(
        self, log_probabilities: LogProbabilities, class_names: Sequence[str]
    ) -> Predictions:
        """Give the string of each line's best path, and the probability of that whole string."""
        texts = np.empty(len(log_probabilities), object)
        confidence = np.empty(len(log_probabilities), np.float32)
        for rows, outputs in _stack_by_length(log_probabilities):
            codes = ctc.decode_best_path(outputs)
            texts[rows] = ctc.spell(codes, class_names)
            confidence[rows] = _compute_probabilities(outputs, codes)
        return Predictions(texts.astype(str), confidence)

    def score(
        self, log_probabilities: LogProbabilities, split: Split, class_names: Sequence[str]
    ) -> dict[str, Any]:
        """Give the accuracy, the character error rate, the loss and the calibration error."""
        predictions = self.decode(log_probabilities, class_names)
        return _score_predictions(predictions, log_probabilities, split, class_names)

    def calibrate(
        self, log_probabilities: LogProbabilities, split: Split, class_names: Sequence[str]
    ) -> Calibration | None:
        """Fit a temperature so that a string's probability is the chance that it is right."""
        log_probabilities = sample_evenly(log_probabilities, _MAX_LINES_TO_CALIBRATE)
        labels = sample_evenly(split.labels, _MAX_LINES_TO_CALIBRATE)
        is_right = self.decode(log_probabilities, class_names).labels == labels
        groups = [
            (rows, outputs.astype(float), ctc.decode_best_path(outputs))
            for rows, outputs in _stack_by_length(log_probabilities)
        ]

        def compute_confidence(calibration: Calibration) -> NDArray[np.float64]:
            confidence = np.empty(len(labels))
            for rows, outputs, codes in groups:
                confidence[rows] = _compute_probabilities(calibration(outputs), codes)
            return confidence

        return Calibration.fit_to_outcomes(compute_confidence, is_right)

    def explain_guessing(self, scores: Mapping[str, Any]) -> str | None:
        """Compare the character error rate with that of giving each reading to another image.

        A reader that has begun to learn may get no long string wholly right, so the accuracy
        wouldn't tell it from one that guesses.
        """
        error_rate = scores["character_error_rate"]
        chance = scores["chance_character_error_rate"]
        if chance is None:
            return None
        if metrics.beats_chance(1 - error_rate, max(0, 1 - chance), scores["characters"]):
            return None
        return f"the character error rate is {error_rate:.1%}, and guessing would get {chance:.1%}"


def score_digits(
    outputs: LogProbabilities, split: Split, alphabet: Sequence[str]
) -> dict[str, Any]:
    """Do what `SequenceTask.score` does, but ignore every character that is not a digit.

    Args:
        outputs: A reader's outputs for the split's lines.
        split: The split.
        alphabet: The reader's characters.

    Returns:
        The metrics for results.json, with `digits_only` set.
    """
    texts = string_metrics.keep_digits(SequenceTask().decode(outputs, alphabet).labels)
    split = replace(split, labels=string_metrics.keep_digits(split.labels))
    digits = [character for character in alphabet if character.isdecimal()]
    outputs = _count_as_blank(outputs, [character not in digits for character in alphabet])
    confidence = np.exp(_compute_log_likelihoods(outputs, texts, digits)).clip(max=1)
    scores = _score_predictions(Predictions(texts, confidence), outputs, split, digits)
    return scores | {"digits_only": True}


def _score_predictions(
    predictions: Predictions, outputs: LogProbabilities, split: Split, alphabet: Sequence[str]
) -> dict[str, Any]:
    """Give the metrics for results.json."""
    is_right = predictions.labels == split.labels
    # The loss is infinite if a label has a character that the model doesn't know.
    loss = -_compute_log_likelihoods(outputs, split.labels, alphabet).mean()
    return {
        "accuracy": float(is_right.mean()),
        "accuracy_interval": list(compute_wilson_interval(int(is_right.sum()), len(split))),
        "loss": float(loss) if np.isfinite(loss) else None,
        **string_metrics.compare_strings(split.labels, predictions.labels),
        **measure_calibration(np.nan_to_num(predictions.confidence), is_right),
    }


def _stack_by_length(outputs: LogProbabilities) -> list[tuple[NDArray[np.intp], NDArray[Any]]]:
    """Give each group of lines that have equally many frames: their rows, and their outputs."""
    lengths = np.array([len(frames) for frames in outputs], np.intp)
    return [(rows, np.stack(list(outputs[rows]))) for _, rows in group_rows(lengths)]


def _compute_probabilities(outputs: NDArray[Any], codes: ctc.Codes) -> NDArray[np.float64]:
    """Give each string's probability. Rounding could take it a little above 1."""
    return np.exp(ctc.compute_string_log_probabilities(outputs, codes)).clip(max=1)


def _compute_log_likelihoods(
    outputs: LogProbabilities, texts: NDArray[np.str_], alphabet: Sequence[str]
) -> NDArray[np.float64]:
    """Give the log-probability of one string for each line. It may have unknown characters."""
    known = set(alphabet)
    can_spell = np.array([known.issuperset(text) for text in texts.tolist()])
    codes = ctc.encode(np.where(can_spell, texts, "").tolist(), alphabet)
    log_likelihoods = np.empty(len(texts))
    for rows, stacked in _stack_by_length(outputs):
        log_likelihoods[rows] = ctc.compute_string_log_probabilities(stacked, codes[rows])
    return np.where(can_spell, log_likelihoods, -np.inf)


def _count_as_blank(outputs: LogProbabilities, is_ignored: list[bool]) -> LogProbabilities:
    """Remove some characters from a reader's outputs, and add their probability to the blank's."""
    is_blank = np.array([True, *is_ignored])
    merged = [
        np.column_stack([np.logaddexp.reduce(frames[:, is_blank], axis=1), frames[:, ~is_blank]])
        for frames in outputs
    ]
    return as_object_array(merged)
