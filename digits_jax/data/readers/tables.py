"""Turns a table into images and labels, whichever file format the table came from.

Each row of a table is one *flat* image: its pixels are written out in one line, with a column for
each. Another column may hold the label. A column is referred to by its *position*, from 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.columns import Column, find_split_column, is_number_text, is_numeric
from digits_jax.data.readers.columns_by_name import choose_columns_by_name
from digits_jax.data.readers.columns_by_position import choose_columns_by_position

# Columns are turned into rows in blocks that fit in the processor's cache. The size is not a power
# of two, because strides that are a power of two thrash the cache.
_ROWS_PER_BLOCK = 1000


def parse_array(array: NDArray[Any], data: ConfigDict) -> RawSplit:
    """Separate the images in one array from any labels that it holds.

    Args:
        array: With two axes, this is a table whose first or last column may be the label. With any
            other number of axes, it holds only images.
        data: The `config.data` section of the config.

    Returns:
        The images, and their labels if there are any.

    Raises:
        ValueError: `data.label` is a column's name, though an array's columns have no names.
    """
    if array.ndim != 2 or array.size == 0:
        return RawSplit(array, None)
    positions = list(range(array.shape[1]))
    pixels, label = choose_columns_by_position(positions, list(array.T), data, may_guess=True)
    # The pixels' columns are side by side, so a slice selects them without making a copy.
    images = array[:, pixels[0] : pixels[-1] + 1]
    labels = None if label is None else array[:, label].copy()
    return RawSplit(images, labels)


def parse_columns(
    header: Sequence[str] | None, columns: Sequence[Column], data: ConfigDict
) -> RawSplit:
    """Gather a table's columns into images and labels.

    Args:
        header: The name of each column, or None if the columns have no names.
        columns: The values of each column.
        data: The `config.data` section of the config.

    Returns:
        The flat images. It also has their labels, and the name of each row's split, if the table
        has columns for those.

    Raises:
        ValueError: The table is empty, its label is in doubt, or it has text for a pixel.
    """
    if not columns or len(columns[0]) == 0:
        raise ValueError("it holds no images.")
    split_position = find_split_column(header or [""] * len(columns), columns, data)
    positions = [position for position in range(len(columns)) if position != split_position]
    if header is None:
        pixels, label = choose_columns_by_position(positions, columns, data)
    else:
        pixels, label = choose_columns_by_name(positions, header, columns, data)

    for position in pixels:
        if not is_numeric(columns[position]):
            column_name = repr(header[position]) if header else str(position + 1)
            raise ValueError(_describe_text_pixel(columns[position], column_name))
    return RawSplit(
        images=_stack_columns([columns[position] for position in pixels], len(columns[0])),
        labels=None if label is None else columns[label],
        row_splits=None if split_position is None else columns[split_position].astype(str),
    )


def _describe_text_pixel(column: Column, column_name: str) -> str:
    """Write the message for a pixel's column that holds text, naming its first bad cell."""
    bad_rows = (row for row, cell in enumerate(column) if not is_number_text(str(cell)))
    row = next(bad_rows, 0)
    return f"row {row + 1} of the images has {column[row]!r} for a pixel, in column {column_name}."


def _stack_columns(columns: list[Column], num_rows: int) -> NDArray[Any]:
    """Copy the columns into one array of shape (rows, columns), of a type that holds them all."""
    dtype = np.result_type(*{column.dtype for column in columns})
    table = np.empty((num_rows, len(columns)), dtype)
    for start in range(0, num_rows, _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        table[rows] = np.stack([column[rows] for column in columns]).T
    return table
