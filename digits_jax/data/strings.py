"""Labels that are whole strings, such as `007` or `1.50`, and their alphabet.

They stay text, exactly as they were typed. The empty string is the label of a picture in which
there is nothing to read.
"""

import re
from collections import Counter
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.labels import MAX_CLASSES, StringLabelsError, is_missing, strip_label, to_text
from digits_jax.data.lines import name_image
from digits_jax.errors import DataError
from digits_jax.ops.ctc import count_frames_needed
from digits_jax.pictures.pixels import NUMBER_KINDS
from digits_jax.pictures.text_lines import FRAME_WIDTH, MAX_WIDTH, Lines

Strings = NDArray[np.str_]

# To stop a spreadsheet from turning 007 into 7, people write ="007" or '007.
_KEPT_AS_TEXT = r"""="(.*)"|'([-+.,]?[0-9].*)"""
# A spreadsheet shortens a long number like this, and its last digits are then lost.
_SHORTENED_NUMBER = r"[0-9]([.,][0-9]+)?E\+[0-9]{2}"
_MAX_CHARACTERS = MAX_WIDTH // FRAME_WIDTH

# A label of two or more digits, perhaps with signs, but not one digit written as 07 or 7.0.
_LONG_NUMBER = r"(?!0*[0-9]([.,]0*)?$)[-+]?[0-9.,:/ -]*[0-9][0-9.,:/ -]*"
_FEWEST_STRINGS_TO_TELL = 5
_LEADING_ZERO = r"'?[-+]?0[0-9]+"


def parse_strings(labels: NDArray[Any], images: NDArray[Any], where: str) -> Strings:
    """Read a split's labels as text.

    Args:
        labels: The labels as they are stored: text, or whole numbers.
        images: The split's images as they are stored, whose names go in messages.
        where: The split's name in messages.

    Returns:
        Each label, without any white space around it.

    Raises:
        DataError: There isn't one label for each image, or a label is missing or has lost digits.
    """
    count = len(images)
    if labels.shape not in {(count,), (count, 1), (1, count)}:
        raise DataError(f"{where}: {count:,} images, but labels of shape {labels.shape}.")
    strings = []
    for row, label in enumerate(labels.ravel().tolist()):
        try:
            strings.append(_parse_string(label))
        except ValueError as error:
            raise DataError(f"{where}: the label of {name_image(images, row)} {error}") from None
    return np.array(strings, str)


def refuse_long_labels(labels: Strings, lines: Lines, images: NDArray[Any], where: str) -> None:
    """Refuse a label that has more characters than its line has frames for.

    No model could read it, and its loss would be so large that it would spoil the training.

    Args:
        labels: A split's labels.
        lines: Its lines.
        images: Its images as they are stored, whose names go in messages.
        where: The split's name in messages.

    Raises:
        DataError: A label is too long.
    """
    needed = np.array([count_frames_needed(label) for label in labels.tolist()])
    frames = np.array([line.shape[1] // FRAME_WIDTH for line in lines])
    too_long = np.flatnonzero(needed > frames)
    if len(too_long):
        row = too_long[0]
        height, width, _ = lines[row].shape
        raise DataError(
            f"{where}: the label of {name_image(images, row)}, {str(labels[row])!r}, is too long"
            f" for its picture ({len(too_long):,} of {len(labels):,} labels are). It needs a width"
            f" of {needed[row] * FRAME_WIDTH} pixels, and has {width} at a height of {height}."
            " Correct the label, crop the picture to its writing, or raise"
            " config.data.picture_size."
        )


def find_alphabet(all_labels: Iterable[Strings], where: str) -> tuple[str, ...]:
    """Find the characters that a reader must know.

    Args:
        all_labels: The labels of each split.
        where: The source's name in messages.

    Returns:
        Every character that a label has, in the order of Unicode.

    Raises:
        DataError: There are more than `MAX_CLASSES` of them.
    """
    characters = set[str]()
    for labels in all_labels:
        characters.update("".join(labels.tolist()))
    if len(characters) > MAX_CLASSES:
        raise DataError(
            f"{where}: the labels have {len(characters):,} different characters, past the limit of"
            f" {MAX_CLASSES:,}."
        )
    return tuple(sorted(characters))


def refuse_strings_as_classes(labels: NDArray[Any], where: str) -> None:
    """Refuse to train a classifier on labels that are clearly whole numbers to be read.

    Classes recur, whereas many amounts or codes occur only once. A classifier would make a class of
    each, and could never read a new one.

    Args:
        labels: The training labels as they are stored.
        where: The split's name in messages.

    Raises:
        StringLabelsError: Most different labels are long numbers, and over a third occur only once.
    """
    if labels.size != len(labels):  # They are one-hot rows.
        return
    counts = Counter[str]()
    for label, count in Counter(labels.ravel().tolist()).items():
        counts[to_text(label)] += count
    long_numbers = [label for label in counts if re.fullmatch(_LONG_NUMBER, label)]
    single = sum(count == 1 for count in counts.values())
    are_mostly_numbers = len(long_numbers) >= max(_FEWEST_STRINGS_TO_TELL, len(counts) / 2)
    if are_mostly_numbers and single > len(counts) / 3:
        raise StringLabelsError(
            f"{where}: it has {len(counts):,} different labels, such as {long_numbers[0]!r}, and"
            f" {single:,} of them occur only once. If the label is elsewhere, name"
            " it in config.data.label. If these are classes, set config.data.label_coding=as_given."
        )


def refuse_to_drop_zeros(all_labels: Iterable[NDArray[Any]], where: str) -> None:
    """Refuse to take labels as classes if that would lose zeros that matter, as in a code.

    As a class, 007 is 7. That loses nothing if the zeros only pad the classes' numbers to one
    length, as in 00, 01, 02 and so on.

    Args:
        all_labels: The labels of each split, as they are stored.
        where: The source's name in messages.

    Raises:
        StringLabelsError: A label starts with a zero that is not such padding.
    """
    stored = [labels.ravel() for labels in all_labels if labels.dtype.kind not in NUMBER_KINDS]
    texts = sorted({strip_label(to_text(label)) for labels in stored for label in labels.tolist()})
    with_zeros = [text for text in texts if re.fullmatch(_LEADING_ZERO, text)]
    if not with_zeros:
        return
    length = len(texts[0])
    for first in (0, 1):
        if texts == [f"{first + number:0{length}}" for number in range(len(texts))]:
            return
    raise StringLabelsError(f"{where}: as a class, {with_zeros[0]!r} would lose its first zero.")


def _parse_string(label: Any) -> str:
    """Give one label's text, or raise `ValueError` with the end of a sentence about it."""
    text = strip_label(to_text(label))
    if label is None or (text and is_missing(text)):
        raise ValueError("is missing. For a picture with nothing to read, give the empty string.")
    if not isinstance(label, str | bytes | Integral):
        raise ValueError(
            f"is the number {label}, which doesn't say how it is written. Give the labels as text;"
            " with pandas, use read_csv(..., dtype=str, keep_default_na=False)."
        )
    kept_as_text = re.fullmatch(_KEPT_AS_TEXT, text)
    if kept_as_text:
        text = kept_as_text[1] or kept_as_text[2] or ""
    if re.fullmatch(_SHORTENED_NUMBER, text):
        raise ValueError(f"is {text}, as a spreadsheet shortens it. Format the column as text.")
    if len(text) > _MAX_CHARACTERS:
        raise ValueError(f"is too long: it has more than {_MAX_CHARACTERS} characters.")
    return text
