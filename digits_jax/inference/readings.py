"""What a model makes of a picture, or of a row of a table."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.inference.inputs import ModelInput
from digits_jax.pictures.blanks import are_blank
from digits_jax.pictures.pixels import Pixels


class Digit(NamedTuple):
    label: str
    confidence: float
    box: tuple[int, ...] | None  # Left, top, right and bottom, in the upright picture's pixels.
    line: int  # From 1.
    seen: Pixels  # What the model was shown.


class Reading(NamedTuple):
    file: str | None
    row: int | None  # Of a table, from 1.
    digits: tuple[Digit, ...]  # In reading order. A blank has none.
    error: str | None = None  # Why the file couldn't be read.
    page: int | None = None  # From 1, in a file that has several.

    @property
    def prediction(self) -> str:
        """The digits, with `/` between lines. Longer labels have spaces between."""
        gap = " " * any(len(digit.label) > 1 for digit in self.digits)
        lines = groupby(self.digits, lambda digit: digit.line)
        return "/".join(gap.join(digit.label for digit in line) for _, line in lines)

    @property
    def confidence(self) -> float | None:
        """That every digit is right."""
        return math.prod(digit.confidence for digit in self.digits) if self.digits else None


def readings(
    subject: ModelInput,
    probabilities: NDArray[np.float32],
    class_names: Sequence[str],
    guess: bool = False,
) -> Iterator[Reading]:
    """One for a picture, and one for each row of a table."""
    digits: tuple[Digit, ...]
    labels = [class_names[best] for best in probabilities.argmax(1).tolist()]
    guesses = zip(labels, probabilities.max(1).tolist(), subject.images, strict=True)
    if subject.places is None:
        blanks = [False] * len(labels) if guess else are_blank(subject.images).tolist()
        for row, (label, confidence, seen) in enumerate(guesses):
            digits = () if blanks[row] else (Digit(label, confidence, None, 1, seen),)
            yield Reading(subject.file, row + 1, digits)
        return
    digits = tuple(
        Digit(label, confidence, box, line + 1, seen)
        for (label, confidence, seen), (box, line) in zip(guesses, subject.places, strict=True)
    )
    yield Reading(subject.file, None, digits, subject.error, subject.page)
