"""The results that `Predictor.read` returns: what a model read in a picture or in a table's row.

A *reading* is the result for one picture or one row. A picture may show several digits, on several
lines, whereas a row of a table is a single image and so shows at most one. That is how a classifier
sees them. A reader takes each picture or row as one line, which may have any number of characters.
"""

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
    """One digit that a classifier read, or one character of any kind that a reader did.

    Attributes:
        label: The name of the most probable class.
        confidence: The probability that the model gives that class, from 0 to 1.
        box: The digit's left, top, right and bottom, in pixels of the picture once that is turned
            upright. A classifier gives None for a row of a table.
        line: The line of writing that the digit is on, counted from 1.
        seen: The image of the digit that the model was shown.
    """

    label: str
    confidence: float
    box: tuple[int, ...] | None
    line: int
    seen: Pixels


class Reading(NamedTuple):
    """What a model read in one picture, or in one row of a table.

    Attributes:
        file: The path of the file, or None if the input did not come from a file.
        row: The row of the table, counted from 1. It is None for a picture.
        digits: The digits, line by line and from left to right. A blank image has none.
        error: Why the file couldn't be read, or None if it could.
        page: The page, counted from 1, if the file has several pages. Otherwise it is None.
        seen: The whole line that a reader was shown. It is None for a classifier.
        string_confidence: A reader's probability for the whole string. It is None for a classifier.
    """

    file: str | None
    row: int | None
    digits: tuple[Digit, ...]
    error: str | None = None
    page: int | None = None
    seen: Pixels | None = None
    string_confidence: float | None = None

    @property
    def is_string(self) -> bool:
        """Whether a reader read this as one whole string, and not a classifier digit by digit."""
        return self.string_confidence is not None

    @property
    def prediction(self) -> str:
        """The digits as text, with `/` between lines, such as `04/721`.

        If any label is longer than one character, spaces separate the labels of a line.
        """
        has_long_label = any(len(digit.label) > 1 for digit in self.digits)
        separator = " " if has_long_label else ""
        lines = []
        for _, digits_of_line in groupby(self.digits, key=lambda digit: digit.line):
            lines.append(separator.join(digit.label for digit in digits_of_line))
        return "/".join(lines)

    @property
    def confidence(self) -> float | None:
        """The probability that all of it is right, or None if a classifier found no digits."""
        if self.is_string:
            return self.string_confidence
        if not self.digits:
            return None
        return math.prod(digit.confidence for digit in self.digits)


def make_readings(
    model_input: ModelInput,
    probabilities: NDArray[np.float32],
    class_names: Sequence[str],
    guess: bool = False,
) -> Iterator[Reading]:
    """Turn a classifier's output for one picture or one table into results for the user.

    Args:
        model_input: The picture or the table, with the images that the model was shown.
        probabilities: The model's output for those images, of shape (images, classes).
        class_names: The name of each class.
        guess: Whether a blank row of a table gets a label too, and not an empty result.

    Yields:
        One `Reading` for a picture, or one for each row of a table.
    """
    images = model_input.images
    labels = [class_names[best] for best in probabilities.argmax(axis=1).tolist()]
    confidences = probabilities.max(axis=1).tolist()

    if model_input.boxes_and_lines is None:  # It is a table.
        blanks = [False] * len(images) if guess else are_blank(images).tolist()
        rows = zip(labels, confidences, images, blanks, strict=True)
        for row, (label, confidence, image, is_blank) in enumerate(rows, 1):
            if is_blank:
                yield Reading(model_input.file, row, ())
            else:
                digit = Digit(label, confidence, box=None, line=1, seen=image)
                yield Reading(model_input.file, row, (digit,))
        return

    digits = []
    found = zip(labels, confidences, images, model_input.boxes_and_lines, strict=True)
    for label, confidence, image, (box, line_index) in found:
        digits.append(Digit(label, confidence, box, line_index + 1, image))
    yield Reading(model_input.file, None, tuple(digits), model_input.error, model_input.page)
