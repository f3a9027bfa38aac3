"""Tells the pixels from the label in a table whose columns have names.

A column is referred to by its *position*, which counts from 0 at the left. An *index* is a column
that only numbers the rows, and it is ignored.
"""

import re
from collections.abc import Sequence
from itertools import permutations

from ml_collections import ConfigDict

from digits_jax.data.readers.columns import LABEL_POSITION_WORDS, Column, find_label_column
from digits_jax.data.readers.columns_by_position import choose_columns_by_position
from digits_jax.data.readers.unused import warn_unused

# The names that people and pandas give to an index. The first alternative is an empty name.
_INDEX_PATTERN = r"|unnamed: \d+(\.\d+)?|(image_?|row_?)?id|index|level_0|__index_level_\d+__"
# A name such as `x3_y4` or `col3_row4`, which gives a pixel's column before its row.
_COLUMN_THEN_ROW_PATTERN = r"(?<![a-z])(x|c|col|column)_?\d+[\W_]*(y|r|row)_?\d+$"
_MAX_NAMES_SHOWN = 9


def choose_columns_by_name(
    positions: list[int], header: Sequence[str], columns: Sequence[Column], data: ConfigDict
) -> tuple[list[int], int | None]:
    """Decide from their names which columns hold the pixels and which holds the label.

    Args:
        positions: The positions of the columns to choose among.
        header: The names of all the table's columns.
        columns: The values of all the table's columns. They decide if the names don't.
        data: The `config.data` section of the config.

    Returns:
        The positions of the pixels' columns, in the order of an image's pixels, and the position
        of the label's column, which is None if the table has no labels.

    Raises:
        ValueError: It is not clear which column is the label, or no column holds pixels.
    """
    names = [name.strip().lower() for name in header]
    label = find_label_column(names, data)
    pixels = [
        position
        for position in positions
        if position != label and not re.fullmatch(_INDEX_PATTERN, names[position])
    ]

    # If most names have a number in them, as `pixel12` and `3x4` do, the others are not pixels.
    numbers = {position: _find_numbers(names[position]) for position in pixels}
    numbered = [position for position in pixels if numbers[position]]
    unnumbered = [position for position in pixels if not numbers[position]]
    if len(numbered) > len(unnumbered):
        pixels = numbered
        if label is None:
            label = _choose_label(unnumbered, names, data)
        unused = [f"the column {names[position]}" for position in unnumbered if position != label]
        warn_unused(data.source, unused)

    if label is None:
        pixels, label = choose_columns_by_position(pixels, columns, data)
    if not pixels:
        raise ValueError(f"it has no columns of pixels, only {_list_names(names)}.")
    return _sort_into_pixel_order(pixels, names, numbers), label


def _find_numbers(name: str) -> tuple[int, ...]:
    """Return the numbers in a column's name, such as (3, 4) for `3x4`."""
    return tuple(int(digits) for digits in re.findall(r"\d+", name))


def _list_names(names: list[str]) -> str:
    """Write out the first few names for a message."""
    return ", ".join(repr(name) for name in names[:_MAX_NAMES_SHOWN])


def _choose_label(candidates: list[int], names: list[str], data: ConfigDict) -> int | None:
    """Choose the label among the columns that are not pixels, when none is named like a label."""
    if not candidates or data.label == "none":
        return None
    if len(candidates) > 1 and data.label not in LABEL_POSITION_WORDS:
        listed = _list_names([names[position] for position in candidates])
        raise ValueError(f"one of {listed} may be the label. Name it in config.data.label.")
    return candidates[-1] if data.label == "last" else candidates[0]


def _sort_into_pixel_order(
    positions: list[int], names: list[str], numbers: dict[int, tuple[int, ...]]
) -> list[int]:
    """Order columns such as `pixel12`, `3x4` or `x3_y4` so that they give an image row by row."""
    coordinates = [numbers[position] for position in positions]
    if len(set(coordinates)) < len(coordinates):
        return positions  # Some columns have the same numbers, so the numbers give no order.
    if all(re.search(_COLUMN_THEN_ROW_PATTERN, names[position]) for position in positions):
        return sorted(positions, key=lambda position: numbers[position][::-1])
    # A name such as `3x4` doesn't say which number is the row. So if the columns already count up
    # in some way, trust the file's order.
    if _is_sorted_by_some_axis_order(coordinates):
        return positions
    # This puts each column in its place, wherever in the file it had been moved to.
    return sorted(positions, key=lambda position: numbers[position])


def _is_sorted_by_some_axis_order(coordinates: list[tuple[int, ...]]) -> bool:
    """Tell whether pairs or triples of numbers count up, whichever number changes fastest."""
    lengths = {len(point) for point in coordinates}
    if lengths not in ({2}, {3}):
        return False
    (num_axes,) = lengths
    for axes in permutations(range(num_axes)):
        reordered = []
        for point in coordinates:
            reordered.append([point[axis] for axis in axes])
        if reordered == sorted(reordered):
            return True
    return False
