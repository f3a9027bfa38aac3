"""A `labels.csv`, which gives each picture of a folder its label."""

import csv
import re
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.readers import pictures
from digits_jax.data.readers.columns import label_column, split_column
from digits_jax.data.readers.csv import open_text, opening

_FILE_COLUMN = r"(image_?|img_?)?(file_?)?(name|path|file|id)|image|img|picture"


def read_labels(
    table: Path, names: list[PurePosixPath], data: ConfigDict
) -> tuple[dict[PurePosixPath, str], NDArray[np.str_] | None]:
    """Each picture's label in the table's order, and its split if the table has such a column.

    `names` are the folder's pictures. In the table, a name may lack the folder or the ending.
    """
    known: dict[str, set[PurePosixPath]] = {}
    for name in names:
        for style in (name.name, name.stem, str(name.with_suffix(""))):
            known.setdefault(style.lower(), set()).add(name)
    known |= {str(name): {name} for name in names}

    def meant(cell: str) -> set[PurePosixPath]:
        style = str(PurePosixPath(cell.strip().replace("\\", "/")))
        return known.get(style) or known.get(style.lower(), set())

    delimiter, skipped, (first, *later) = opening(table)
    headed = not any(meant(cell) for cell in first)
    header, probe = (first, (later or [first])[0]) if headed else ([], first)
    files = [place for place, cell in enumerate(probe) if pictures.is_picture(cell.strip())]
    files += [
        p for p, name in enumerate(header) if re.fullmatch(_FILE_COLUMN, name.strip().lower())
    ]
    file = (files or [0])[0]
    sample = [row for row in (later if headed else [first, *later]) if len(row) == len(first)]
    columns = list(np.array(sample or [first]).T)
    split = split_column(header or [""] * len(first), columns, data)
    if (label := label_column(header, data)) is None:
        others = [place for place in range(len(first)) if place not in (file, split)]
        if len(others) != 1:
            raise ValueError(
                "it is not clear which column is the label. Name it in config.data.label."
            )
        (label,) = others
    listed, splits = dict[PurePosixPath, str](), dict[PurePosixPath, str]()
    with open_text(table) as text:
        rows = enumerate(csv.reader(text, delimiter=delimiter), 1)
        for number, row in islice(rows, skipped + headed, None):
            if not any(map(str.strip, row)):
                continue
            if len(row) <= max(file, label) or not (value := row[label].strip()):
                raise ValueError(f"row {number} has no label.")
            if len(found := meant(row[file])) != 1:
                raise ValueError(
                    f"row {number} names {row[file]!r}, which fits {len(found)} pictures."
                )
            (name,) = found
            if listed.setdefault(name, value) != value:
                raise ValueError(f"row {number} gives {row[file]!r} a second label.")
            if split is not None:
                splits[name] = row[split] if split < len(row) else ""
    if missing := [name for name in names if name not in listed]:
        raise ValueError(f"it has no row for {missing[0]} ({len(missing):,} pictures have none).")
    return listed, None if split is None else np.array(list(splits.values()))
