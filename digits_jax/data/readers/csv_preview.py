"""Looks at the first lines of a CSV file, to learn how the whole file should be read.

CSV means comma-separated values, but the *delimiter* between cells may also be a tab, a semicolon,
a bar or a space. A file that a spreadsheet saved may have some lines of title above its table.
"""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from digits_jax.data.readers.columns import is_number_text
from digits_jax.data.readers.opening import open_text, read_line

# They are tried in this order. Commas and spaces come last, since they also occur inside cells.
DELIMITERS = "\t;|, "
_LINES_TO_PREVIEW = 20


class CsvPreview(NamedTuple):
    """What the start of a CSV file shows.

    Attributes:
        delimiter: The character between the cells of a row.
        num_title_lines: How many lines come before the table, including blank ones.
        rows: The cells of the table's first few rows, with its header if it has one. Blank rows
            are left out.
    """

    delimiter: str
    num_title_lines: int
    rows: list[list[str]]


def preview_csv(path: Path) -> CsvPreview:
    """Find a CSV file's delimiter, where its table starts, and the table's first rows.

    Args:
        path: The file, which may be compressed with gzip.

    Returns:
        What the file's first lines show.

    Raises:
        ValueError: The file is empty, or is not UTF-8 text.
    """
    with open_text(path) as file:
        lines = [read_line(file) for _ in range(_LINES_TO_PREVIEW)]
    lines_with_text = [line for line in lines if re.search(r"\w", line)]
    if not lines_with_text:
        raise ValueError("it is empty.")
    if "\0" in lines_with_text[0]:  # Binary files and UTF-16 text have zero bytes.
        raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8.")

    delimiter = _find_delimiter(lines_with_text)
    rows = [next(csv.reader([line], delimiter=delimiter), []) for line in lines]
    table_width = max(len(_drop_blank_cells(row)) for row in rows)
    is_title = [_is_title(row, table_width) for row in rows]
    num_title_lines = is_title.index(False)
    table_rows = [row for row in rows[num_title_lines:] if _drop_blank_cells(row)]
    return CsvPreview(delimiter, num_title_lines, table_rows)


def _find_delimiter(lines: list[str]) -> str:
    """Return the first possible delimiter that most of the lines have, or else a comma."""
    later_lines = lines[len(lines) // 2 :]  # The earlier ones may be a title.
    for delimiter in DELIMITERS:
        num_lines_with_it = sum(delimiter in line for line in later_lines)
        if num_lines_with_it > len(later_lines) / 2:
            return delimiter
    return ","


def _drop_blank_cells(row: list[str]) -> list[str]:
    """Return the cells of a row that hold more than white space."""
    return [cell for cell in row if cell.strip()]


def _is_title(row: list[str], table_width: int) -> bool:
    """Tell whether a row is much shorter than the table, and is not just numbers cut short."""
    cells = _drop_blank_cells(row)
    is_short = len(cells) <= table_width / 2
    is_row_of_numbers = len(cells) > 1 and all(is_number_text(cell) for cell in cells)
    return is_short and not is_row_of_numbers
