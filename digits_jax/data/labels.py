"""Parsing labels: from the way in which a file stores them to one name for each.

A label may be stored as a number, as text, or one-hot, which is a row of zeros with a single 1 at
the index of the class. Here each becomes a name, such as "7" or "cat". Giving those names class
numbers is the next step, in classes.py.
"""

import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError
from digits_jax.pictures.pixels import NUMBER_KINDS

MAX_CLASSES = 1000
# What to tell someone who gives pictures of whole numbers to a classifier.
READER_RECIPE = "svhn_numbers_fast"
READER_ADVICE = (
    f"To read whole numbers, use a recipe whose config.task is sequence, such as {READER_RECIPE}."
)

# What programs and spreadsheets write where there is no value.
_MISSING = "|".join(
    [
        "",  # An empty cell.
        "NA",
        "NULL",
        r"(?i:nan|n/a|#n/a|<na>|\\n)",  # (?i:...) matches either case.
        r"(?i:#[a-z/0]+[!?]|err:\d+)",  # A spreadsheet's error, such as #DIV/0! or Err:502.
    ]
)
_NUMBER = (
    r"'?"  # A spreadsheet puts an apostrophe before a number that is kept as text.
    r"(?P<number>[-+]?"
    r"(?:[0-9]+(?:\.[0-9]*|,00?)?|\.[0-9]+)"  # Such as 7, 7.0, 7,00 or .5
    r"(?:[eE][-+][0-9]{1,3})?)"  # An exponent, such as E+00.
)
_INVISIBLE_CHARACTERS = "\ufeff\u200b"  # The byte order mark and the zero-width space.
_UNICODE_MINUS = "\u2212"

# Values of a NumPy type's `kind`.
_TEXT_KINDS = "OSU"  # Python object, bytes and Unicode.


class StringLabelsError(DataError):
    """Labels can't be classes, and may be strings for a reader instead.

    Attributes:
        reason: The message without its advice about readers.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} {READER_ADVICE}")
        self.reason = reason


class Labels(NamedTuple):
    """One split's labels by name. The label of image `i` is `names[indices[i]]`.

    Attributes:
        names: A name for each different value that was stored. A name can occur twice, if it was
            stored in two spellings.
        indices: For each image, the index of its label in `names`.
        where: The split's name in messages.
    """

    names: list[str]
    indices: NDArray[np.intp]
    where: str


def parse_labels(labels: NDArray[Any], image_count: int, where: str) -> Labels:
    """Give each stored label its name.

    Args:
        labels: The labels as they are stored: numbers, text or one-hot rows.
        image_count: How many images they belong to.
        where: The split's name in messages.

    Returns:
        The labels by name.

    Raises:
        DataError: There isn't one label for each image, a label is missing or is a fraction, or
            there are more than `MAX_CLASSES` different labels.
    """
    if labels.ndim == 2 and len(labels) == image_count and labels.shape[1] > 1:
        labels = _decode_one_hot(labels, where)
    if labels.shape not in {(image_count,), (image_count, 1), (1, image_count)}:
        raise DataError(f"{where}: {image_count:,} images, but labels of shape {labels.shape}.")
    if labels.dtype.kind not in NUMBER_KINDS + _TEXT_KINDS:
        raise DataError(f"{where}: labels must be whole numbers or text, not {labels.dtype}.")
    labels = np.asarray(labels).ravel()
    if labels.dtype == object:
        labels = np.array([to_text(label) for label in labels])

    values, first_rows, indices = np.unique(labels, return_index=True, return_inverse=True)
    if len(values) > MAX_CLASSES:
        raise StringLabelsError(
            f"{where}: there are {len(values):,} different labels, past the limit of"
            f" {MAX_CLASSES:,}. If the label is elsewhere, name it in config.data.label."
        )
    names = [
        _parse_name(to_text(value), f"{where}: the label in row {row + 1}")
        for value, row in zip(values.tolist(), first_rows, strict=True)
    ]
    return Labels(names, indices, where)


def is_number(name: str) -> bool:
    """Decide whether a class's name is a whole number.

    Args:
        name: The name, such as "7" or "cat".

    Returns:
        True for a whole number of up to 18 digits, which always fits in 64 bits.
    """
    return re.fullmatch(r"-?[0-9]{1,18}", name) is not None


def to_text(label: Any) -> str:
    """Write one stored label as a string.

    Args:
        label: A number, text, bytes or None.

    Returns:
        Its text. None becomes the empty string.
    """
    if label is None:
        return ""
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return str(label)


def strip_label(text: str) -> str:
    """Remove what can't be seen from both ends of a label.

    Args:
        text: The label.

    Returns:
        The label without white space or invisible characters around it.
    """
    return text.strip().strip(_INVISIBLE_CHARACTERS)


def is_missing(text: str) -> bool:
    """Tell whether some text is what a program writes where there is no value.

    Args:
        text: A label, with nothing around it.

    Returns:
        True for the empty string, and for text such as `NaN` or `#N/A`.
    """
    return re.fullmatch(_MISSING, text) is not None


def _parse_name(text: str, where: str) -> str:
    """Give a label its one spelling, so that 7, 07, +7, 7.0, 7E+00 and a full-width 7 are "7"."""
    text = strip_label(text)
    if is_missing(text):
        shown = f" ({text})" if text else ""
        raise DataError(f"{where} is missing{shown}.")
    value = _parse_number(text)
    is_fraction = value is not None and value != value.to_integral_value()
    if is_fraction or text in ("inf", "-inf"):
        raise StringLabelsError(f"{where} is {text}, not a whole number or a name.")
    return text if value is None else str(int(value))


def _parse_number(text: str) -> Decimal | None:
    """Read the number that a label spells, or give None if it isn't one."""
    # NFKC replaces variants of a character, such as a full-width digit, by the plain character.
    plain = unicodedata.normalize("NFKC", text).replace(_UNICODE_MINUS, "-")
    match = re.fullmatch(_NUMBER, plain)
    if match is None:
        return None
    return Decimal(match["number"].replace(",", "."))


def _decode_one_hot(labels: NDArray[Any], where: str) -> NDArray[np.intp]:
    """Turn each one-hot row into the index of its 1."""
    if labels.dtype.kind not in NUMBER_KINDS:
        raise DataError(f"{where}: labels of shape {labels.shape} must be one-hot numbers.")
    ones = (labels == 1).sum(axis=1)
    nonzeros = (labels != 0).sum(axis=1)
    is_one_hot = (ones == 1) & (nonzeros == 1)
    if not is_one_hot.all():
        raise DataError(
            f"{where}: the labels have shape {labels.shape}, but row {is_one_hot.argmin() + 1} of"
            " them is not one-hot."
        )
    return labels.argmax(axis=1)
