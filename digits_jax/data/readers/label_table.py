"""Reads a `labels.csv`: a table that gives the label of each picture in a folder.

Each row names a picture and gives its label. It may also give the picture's split, such as `train`.
The columns may come in any order, and a *header*, which is a first row of names, is optional.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.labels import StringLabelsError
from digits_jax.data.readers.columns import find_label_column, find_split_column
from digits_jax.data.readers.csv_preview import preview_csv
from digits_jax.data.readers.listing import is_picture
from digits_jax.data.readers.opening import open_text
from digits_jax.data.readers.task import is_for_sequence_task

# For each way in which a table might name a picture, the pictures that it could mean.
PictureIndex = dict[str, set[PurePosixPath]]

# The usual names of the column that names the pictures.
_FILE_COLUMN_PATTERN = r"(image_?|img_?)?(file_?)?(name|path|file|id)|image|img|picture"


class _Positions(NamedTuple):
    """The positions, from 0, of the columns that give a picture's file, label and split."""

    file: int
    label: int
    split: int | None


def read_label_table(
    table: Path, pictures: list[PurePosixPath], data: ConfigDict
) -> tuple[dict[PurePosixPath, str], NDArray[np.str_] | None]:
    """Match each row of a table of labels with one of a folder's pictures.

    Args:
        table: The `labels.csv` file. It may name a picture without its folder or its ending.
        pictures: The paths of all the folder's pictures, relative to the folder.
        data: The `config.data` section. Its `label` may name the label's column.

    Returns:
        Each picture's label, in the table's order. Then the name of each picture's split in the
        same order, or None if the table has no column for that.

    Raises:
        ValueError: A row doesn't name exactly one picture, or a picture doesn't get exactly one
            label, or it is not clear which column is the label.
        StringLabelsError: A label is empty, and the labels are read as classes.
    """
    index = _index_pictures(pictures)
    preview = preview_csv(table)
    has_header = not any(_look_up(cell, index) for cell in preview.rows[0])
    positions = _find_columns(preview.rows, has_header, data)
    num_top_rows = preview.num_title_lines + (1 if has_header else 0)
    num_columns = len(preview.rows[0])

    labels: dict[PurePosixPath, str] = {}
    splits: dict[PurePosixPath, str] = {}
    with open_text(table) as file:
        rows = csv.reader(file, delimiter=preview.delimiter)
        for number, row in _number_rows(rows):
            # A first row with an empty label is as short as a title, but it names a picture.
            if number <= num_top_rows and not any(_look_up(cell, index) for cell in row):
                continue
            _refuse_extra_cells(number, row, num_columns, preview.delimiter)
            picture, label = _parse_row(number, row, positions, index)
            if not label and not is_for_sequence_task(data):
                raise StringLabelsError(f"Can't read {table}: row {number} has no label.")
            if picture in labels and labels[picture] != label:
                raise ValueError(f"row {number} gives {row[positions.file]!r} a second label.")
            labels[picture] = label
            if positions.split is not None:
                splits[picture] = row[positions.split] if positions.split < len(row) else ""

    missing = [picture for picture in pictures if picture not in labels]
    if missing:
        raise ValueError(f"it has no row for {missing[0]} ({len(missing):,} pictures have none).")
    return labels, None if positions.split is None else np.array(list(splits.values()))


def _index_pictures(pictures: list[PurePosixPath]) -> PictureIndex:
    """Index a picture such as `images/3.png` by that path, and by `3.png`, `3` and `images/3`."""
    index: PictureIndex = {}
    for picture in pictures:
        for short_name in (picture.name, picture.stem, str(picture.with_suffix(""))):
            index.setdefault(short_name.lower(), set()).add(picture)
    # A picture's exact path means that picture alone, even if it is also another's short name.
    for picture in pictures:
        index[str(picture)] = {picture}
    return index


def _look_up(cell: str, index: PictureIndex) -> set[PurePosixPath]:
    """Return the pictures that a cell may mean. Its path may have Windows' backslashes."""
    name = str(PurePosixPath(cell.strip().replace("\\", "/")))
    return index.get(name) or index.get(name.lower(), set())


def _find_columns(first_rows: list[list[str]], has_header: bool, data: ConfigDict) -> _Positions:
    """Decide from the table's first rows which column holds what."""
    num_columns = len(first_rows[0])
    header = first_rows[0] if has_header else []
    body = first_rows[1:] if has_header else first_rows
    file = _find_file_column(header, body[0] if body else header)

    full_rows = [row for row in body if len(row) == num_columns]
    columns = list(np.array(full_rows or [header]).T)
    split = find_split_column(header or [""] * num_columns, columns, data)

    label = find_label_column(header, data)
    if label is None:
        others = [position for position in range(num_columns) if position not in (file, split)]
        if len(others) != 1:
            raise ValueError(
                "it is not clear which column is the label. Name it in config.data.label."
            )
        label = others[0]
    return _Positions(file, label, split)


def _find_file_column(header: list[str], example_row: list[str]) -> int:
    """Find the column that names the pictures by its content, or its name, or take the first."""
    for position, cell in enumerate(example_row):
        if is_picture(cell.strip()):
            return position
    for position, name in enumerate(header):
        if re.fullmatch(_FILE_COLUMN_PATTERN, name.strip().lower()):
            return position
    return 0


def _number_rows(rows: Iterator[list[str]]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its number from 1, except for blank ones."""
    for number, row in enumerate(rows, 1):
        if any(cell.strip() for cell in row):
            yield number, row


def _refuse_extra_cells(number: int, row: list[str], num_columns: int, delimiter: str) -> None:
    """Refuse a row that is longer than the first, since a label such as 1,5 was probably cut."""
    if any(cell.strip() for cell in row[num_columns:]):
        raise ValueError(
            f"row {number} has {len(row)} cells, and the table has {num_columns} columns. If its"
            f' label has {delimiter!r} in it, put the label in quotes, as in "1{delimiter}5".'
        )


def _parse_row(
    number: int, row: list[str], positions: _Positions, index: PictureIndex
) -> tuple[PurePosixPath, str]:
    """Return the picture that a row names and the label that it gives."""
    is_too_short = len(row) <= max(positions.file, positions.label)
    label = "" if is_too_short else row[positions.label].strip()
    if is_too_short:
        raise ValueError(f"row {number} has no label.")
    name = row[positions.file]
    matches = _look_up(name, index)
    if len(matches) != 1:
        raise ValueError(f"row {number} names {name!r}, which fits {len(matches)} pictures.")
    (picture,) = matches
    return picture, label
