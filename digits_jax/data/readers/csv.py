"""Reads a CSV file: a table saved as text, with one image in each row.

Such files are large, so this reader is built for speed. The main thread reads the text in blocks
of whole lines. Meanwhile, other threads parse the blocks with PyArrow, a fast library for tables.
At the end, the blocks are joined and each column becomes a NumPy array.

A *header* is a first row that holds the columns' names, and a column's *position* counts from 0.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict
from pyarrow import csv as arrow_csv

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.columns import Column, is_number_text
from digits_jax.data.readers.csv_preview import DELIMITERS, preview_csv
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.opening import open_text, read_line
from digits_jax.data.readers.tables import parse_columns
from digits_jax.runtime.threads import map_in_threads

# Some consecutive lines of the file. Each is keyed by its line number, for use in error messages.
Block = dict[int, str]

_NUM_THREADS = 2  # The main thread can't read lines fast enough to keep more threads busy.
# Blocks are large, because each block adds a separate piece to every column.
_BLOCK_CHARACTERS = 2**22
_BLANK_ROW_CHARACTERS = DELIMITERS + '"'  # A line with nothing but these has only empty cells.
# A shorter row that counts 0, 1, 2, ... might be a real image, and not a header.
_MIN_COUNTING_HEADER_LENGTH = 17


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a CSV file.

    Args:
        path: The file, which may be compressed with gzip.
        data: The `config.data` section of the config.

    Returns:
        The whole table, as one split called `train`.

    Raises:
        ValueError: The file is not a table of images. The message names the bad row, if any.
    """
    preview = preview_csv(path)
    first_row = preview.rows[0]
    header = [name.strip() for name in first_row] if _is_header(first_row) else None
    num_header_lines = 0 if header is None else 1
    if len(preview.rows) == num_header_lines:
        raise ValueError("it holds no images.")

    parse_block = partial(
        _parse_block,
        delimiter=preview.delimiter,
        decimal_point=_find_decimal_point(preview.rows),
        may_hold_text=_find_text_columns(header, len(first_row)),
    )
    blocks = _read_blocks(path, preview.num_title_lines + num_header_lines)
    columns = _join_blocks(map_in_threads(parse_block, blocks, _NUM_THREADS))
    header, columns = _drop_empty_columns(header, columns)
    return {"train": parse_columns(header, columns, data)}


def _is_header(row: list[str]) -> bool:
    """Tell whether a table's first row holds the names of its columns."""
    if any(cell.strip().lower() == "label" for cell in row):
        return True
    numbers = [cell.strip() for cell in row if is_number_text(cell)]
    if len(numbers) < len(row) / 2:
        return True
    # For columns that have no names, pandas writes the header 0, 1, 2, ... Others start from 1.
    from_zero = [str(number) for number in range(len(numbers))]
    from_one = [str(number + 1) for number in range(len(numbers))]
    return len(numbers) >= _MIN_COUNTING_HEADER_LENGTH and numbers in (from_zero, from_one)


def _find_decimal_point(rows: list[list[str]]) -> str:
    """Return a comma if any of the rows has a number such as `0,5`, and otherwise a full stop."""
    for row in rows:
        if any("," in cell and is_number_text(cell) for cell in row):
            return ","
    return "."


def _find_text_columns(header: list[str] | None, num_columns: int) -> list[bool]:
    """Tell for each column whether it may hold text, such as a label, a file's name or a note."""
    # Those are the two columns at each end, and any whose name has no digit, unlike `pixel12`.
    outer_positions = {0, 1, num_columns - 2, num_columns - 1}
    may_hold_text = []
    for position in range(num_columns):
        name_has_no_digit = header is not None and not re.search(r"\d", header[position])
        may_hold_text.append(position in outer_positions or name_has_no_digit)
    return may_hold_text


def _read_blocks(path: Path, num_lines_to_skip: int) -> Iterator[Block]:
    """Yield the file's lines a block at a time, without the first few lines or any blank rows."""
    next_line_number = 1
    with open_text(path) as file:
        while True:
            # A block is likely to stop in the middle of a line, so read the rest of that line too.
            text = file.read(_BLOCK_CHARACTERS) + read_line(file)
            if not text:
                return
            lines = text.removesuffix("\n").split("\n")
            block = {
                number: line
                for number, line in enumerate(lines, next_line_number)
                if number > num_lines_to_skip and line.lstrip(_BLANK_ROW_CHARACTERS)
            }
            next_line_number += len(lines)
            if block:
                yield block


def _parse_block(
    block: Block, *, delimiter: str, decimal_point: str, may_hold_text: list[bool]
) -> pa.Table:
    """Parse a block's lines into a PyArrow table, with numbers in the columns that aren't text."""
    content = pa.py_buffer("\n".join(block.values()).encode())

    def parse_as(number_type: pa.DataType) -> pa.Table:
        """Parse the block, or raise `ArrowInvalid` if a pixel doesn't fit `number_type`."""
        types = {
            str(position): pa.string() if is_text else number_type
            for position, is_text in enumerate(may_hold_text)
        }
        # With threads of its own, PyArrow would leave the row numbers out of its messages.
        read_options = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(content), column_names=list(types)
        )
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            read_options,
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(column_types=types, decimal_point=decimal_point),
        )

    # Pixels are usually whole numbers from 0 to 255, which parse far faster than floats do.
    try:
        return parse_as(pa.uint8())
    except pa.ArrowInvalid:
        pass
    try:
        return parse_as(pa.float32())
    except pa.ArrowInvalid as error:
        raise ValueError(_reword_error(str(error), line_numbers=list(block))) from error


def _reword_error(message: str, line_numbers: list[int]) -> str:
    """Change PyArrow's message about a block to count rows and columns as the whole file does."""
    # PyArrow counts the block's rows from 1, and its columns from 0.
    message = re.sub(r"Row #(\d+)", lambda row: f"row {line_numbers[int(row[1]) - 1]}", message)
    return re.sub(r"In CSV column #(\d+):", lambda column: f"column {int(column[1]) + 1},", message)


def _join_blocks(parsed_blocks: Iterator[pa.Table]) -> list[Column]:
    """Join the blocks' tables from top to bottom, and return each column as a NumPy array."""
    tables = []
    num_bytes = 0
    for table in parsed_blocks:
        num_bytes += table.get_total_buffer_size()
        check_size(num_bytes)
        tables.append(table)
    # "permissive" lets a column be bytes in one block and floats in another.
    arrow_columns = pa.concat_tables(tables, promote_options="permissive").columns

    # Let go of each PyArrow column as soon as it is converted, so the data is never held twice.
    tables.clear()
    columns = []
    while arrow_columns:
        columns.append(_to_numpy(arrow_columns.pop(0)))
    pa.default_memory_pool().release_unused()
    return columns


def _to_numpy(column: pa.ChunkedArray) -> Column:
    """Convert a PyArrow column to a NumPy array, in which a missing number is NaN."""
    if column.type == pa.string():
        return _convert_text(column.to_pylist())
    if column.null_count:
        return column.to_numpy()
    # This avoids `to_numpy`, which imports pandas if that is installed, and so takes longer.
    return np.from_dlpack(column.combine_chunks())


def _convert_text(cells: list[str]) -> Column:
    """Convert cells to bytes if they all fit, or else to floats. If any is a word, keep text."""
    try:
        numbers = {cell: float(cell.strip().replace(",", ".") or "nan") for cell in set(cells)}
    except ValueError:
        return np.array(cells, object)
    are_bytes = set(numbers.values()) <= set(range(256))
    return np.fromiter(map(numbers.get, cells), np.uint8 if are_bytes else float)


def _drop_empty_columns(
    header: list[str] | None, columns: list[Column]
) -> tuple[list[str] | None, list[Column]]:
    """Remove columns with no name and no values, which a comma at the end of each line gives."""
    kept = []
    for position, column in enumerate(columns):
        has_name = header is not None and header[position] != ""
        is_empty = column.dtype.kind == "f" and np.isnan(column).all()
        if has_name or not is_empty:
            kept.append(position)
    if header is not None:
        header = [header[position] for position in kept]
    return header, [columns[position] for position in kept]
