"""Running a reader on a user's lines, and finding where each character that it read lies.

A reader scores frames, which are narrow strips of a line (see ops/ctc.py). It usually names a
character in only one or two of the frames that the character covers, so its box is an estimate.
"""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.inference.line_inputs import LineInput
from digits_jax.inference.readings import Digit, Reading
from digits_jax.ops.ctc import BLANK
from digits_jax.pictures.decoder import Size, place_in_frame
from digits_jax.pictures.line_decoder import Line, convert_channels
from digits_jax.pictures.text_lines import FRAME_WIDTH, as_object_array
from digits_jax.runtime.progress import Progress
from digits_jax.tasks.sequence import SequenceTask

# A box reaches at most this share of the line's height past its character's frames, on each side.
_MAX_REACH = 0.3


class _Run(NamedTuple):
    """Neighbouring frames that all name the same character.

    Attributes:
        code: The character's code.
        confidence: Its highest probability in any of those frames.
        left: The first of their columns in the line.
        right: The column after their last.
    """

    code: int
    confidence: float
    left: int
    right: int


def read_lines(model: TrainedModel, items: list[LineInput], progress: Progress) -> list[Reading]:
    """Send all the lines through a reader together, and describe what it read in each.

    Args:
        model: The reader.
        items: The lines, and any inputs that couldn't be read.
        progress: Is told how many lines are done.

    Returns:
        A reading for each item.
    """
    _, _, channels = model.spec.image_shape
    lines: Any = as_object_array([item.line for item in items if item.line is not None])
    lines = convert_channels(lines, channels)
    outputs = model.log_probabilities(lines, lambda done: progress("predicting", done, len(lines)))
    confidences = SequenceTask().decode(outputs, model.class_names).confidence.tolist()
    results = zip(lines, outputs, confidences, strict=True)

    readings = []
    for item in items:
        reading = Reading(item.file, item.row, (), item.error, item.page)
        if item.line is not None:
            line, frames, confidence = next(results)
            characters = _find_characters(frames, line, item.size, model.class_names)
            reading = reading._replace(digits=characters, seen=line, string_confidence=confidence)
        readings.append(reading)
    return readings


def _find_characters(
    frames: NDArray[np.float32], line: Line, size: Size, alphabet: Sequence[str]
) -> tuple[Digit, ...]:
    """Describe each character on a line's best path. `size` is that of the line's picture."""
    runs = _find_runs(frames)
    if not runs:
        return ()
    height, width, _ = line.shape
    reach = round(_MAX_REACH * height)
    # A box stops halfway to the next character, so that no two boxes overlap.
    halfway = [(first.right + second.left) // 2 for first, second in pairwise(runs)]
    limits = pairwise([0, *halfway, width])

    characters = []
    for run, (left_limit, right_limit) in zip(runs, limits, strict=True):
        left = max(run.left - reach, left_limit)
        right = min(run.right + reach, right_limit)
        box = _convert_to_box(left, right, (width, height), size)
        label = alphabet[run.code - 1]
        characters.append(Digit(label, run.confidence, box, line=1, seen=line[:, left:right]))
    return tuple(characters)


def _find_runs(frames: NDArray[np.float32]) -> list[_Run]:
    """Find the frames of each character on the best path, from a line's log-probabilities."""
    best = frames.max(axis=1).tolist()
    runs = []
    end = 0
    for code, equal_codes in groupby(frames.argmax(axis=1).tolist()):
        start = end
        end += len(list(equal_codes))
        if code != BLANK:
            confidence = math.exp(max(best[start:end]))
            runs.append(_Run(code, confidence, start * FRAME_WIDTH, end * FRAME_WIDTH))
    return runs


def _convert_to_box(left: int, right: int, line_size: Size, size: Size) -> tuple[int, ...]:
    """Give the part of a picture that some columns of its line show. It is never empty."""
    width, height = size
    margin, _, scaled_width, _ = place_in_frame(size, line_size)
    scale = width / scaled_width
    box_left = min(max(round((left - margin) * scale), 0), width - 1)
    box_right = min(max(round((right - margin) * scale), box_left + 1), width)
    return box_left, 0, box_right, height
