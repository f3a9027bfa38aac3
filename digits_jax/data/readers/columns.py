"""Recognises the special columns of a table: the label, and the one that gives each row's split.

In a table of images, each row is an image, and most columns hold one pixel each. A column is
referred to by its *position*, which counts from 0 at the left.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.readers.names import LABELS_PATTERN, is_split_name
from digits_jax.data.readers.task import is_for_sequence_task
from digits_jax.pictures.pixels import NUMBER_KINDS

Column = NDArray[Any]

# `config.data.label` is a column's name, or one of these words, which say where the label is.
LABEL_POSITION_WORDS = ("first", "last", "none")

_NUMBER_PATTERN = r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*"


def find_label_column(names: Sequence[str], data: ConfigDict) -> int | None:
    """Find the column that `data.label` names, or else the one with a usual name for a label.

    Args:
        names: The name of each column. Upper and lower case count as the same.
        data: The `config.data` section of the config.

    Returns:
        The position of the column, or None if the names don't say which column is the label.

    Raises:
        ValueError: `data.label` names no column, or several columns may be the label.
    """
    names = [name.strip().lower() for name in names]
    chosen_name = data.label.strip().lower()
    if chosen_name and chosen_name not in names:
        if chosen_name in LABEL_POSITION_WORDS:
            return None
        raise ValueError(f"config.data.label is {data.label!r}, and it has no such column.")

    if chosen_name:
        pattern = re.escape(chosen_name)
    elif "label" in names:
        pattern = "label"
    elif is_for_sequence_task(data):
        pattern = f"{LABELS_PATTERN}|text|transcription"
    else:
        pattern = LABELS_PATTERN
    matches = [position for position, name in enumerate(names) if re.fullmatch(pattern, name)]
    if len(matches) > 1:
        listed = " and ".join(repr(names[position]) for position in matches)
        raise ValueError(
            f"the columns {listed} may each be the label. Name one in config.data.label."
        )
    return matches[0] if matches else None


def find_split_column(
    names: Sequence[str], columns: Sequence[Column], data: ConfigDict
) -> int | None:
    """Find the column that says which split, such as `train` or `test`, each row belongs to.

    Args:
        names: The name of each column, or an empty string for a column without one.
        columns: The values of each column.
        data: The `config.data` section of the config.

    Returns:
        The position of the first column that is called `split` or holds only the names of splits.
        The label's column never counts. It is None if there is no such column.
    """
    label_pattern = re.escape(data.label.lower()) or LABELS_PATTERN
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        name = name.strip().lower()
        if name and re.fullmatch(label_pattern, name):
            continue
        if name == "split" or _holds_only_split_names(column):
            return position
    return None


def is_numeric(column: Column) -> bool:
    """Tell whether a column is stored as numbers, and not as text.

    Args:
        column: The column's values.

    Returns:
        True if its type is boolean, unsigned integer, signed integer or floating point.
    """
    return column.dtype.kind in NUMBER_KINDS


def is_number_text(text: str) -> bool:
    """Tell whether some text spells a number.

    Args:
        text: The content of one cell of a table.

    Returns:
        True for text such as `7`, `-0.5`, `1e3` or, with a decimal comma, `0,5`.
    """
    return re.fullmatch(_NUMBER_PATTERN, text, re.IGNORECASE) is not None


def _holds_only_split_names(column: Column) -> bool:
    """Tell whether every cell of a column is the name of a split."""
    is_text = column.dtype.kind in "OU"  # These kinds are Python objects and Unicode strings.
    # The first cell rules out most columns, which saves finding all their distinct values.
    if not is_text or not is_split_name(str(column[0])):
        return False
    return all(is_split_name(value) for value in np.unique(column.astype(str)))
