"""A folder: of pictures, labelled by subfolder or in `labels.csv`, or of a source a split."""

import csv
import os
import re
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import (
    concatenated,
    pictures,
    read_path,
    reader_of,
    reading,
    sized_like,
)
from digits_jax.data.readers.columns import label_column
from digits_jax.data.readers.csv import open_text, opening
from digits_jax.data.readers.names import split_named

_FILE_COLUMN = r"(image_?|img_?)?(file_?)?(name|path|file|id)|image|img|picture"


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    entries = [entry for entry in sorted(path.iterdir()) if not pictures.is_hidden(entry.name)]
    table = next((entry for entry in entries if entry.name.lower() == "labels.csv"), None)
    parts: dict[str | None, list[Path]] = {}
    for entry in entries:
        if entry.is_dir() or _holds_images(entry):
            parts.setdefault(split_named(entry.name), []).append(entry)
    if "train" not in parts or table:
        return {"train": _pictures(path, table, data)}

    splits: dict[str, RawSplit] = {}
    for name in ("train", "validation", "test"):
        if len(found := parts.get(name, [])) > 1 and {reader_of(p) for p in found} != {"parquet"}:
            names = " and ".join(entry.name for entry in found[:5])
            raise ValueError(f"{names} are each a {name} split. Name one in config.data.source.")
        shards = []
        for entry in found:
            shards.append(read_path(entry, data)["train"])
            data = sized_like(data, shards[0])
        if shards:
            splits[name] = concatenated(shards)
    return splits


def _holds_images(file: Path) -> bool:
    words = re.split(r"[-_. ]", file.name.lower())
    if (reader := reader_of(file)) in ("idx", "npy"):
        return not any(re.fullmatch("y|labels?|targets?", word) for word in words)
    return reader is not None and words[-1] != "txt"


def _pictures(folder: Path, table: Path | None, data: ConfigDict) -> RawSplit:
    if not (names := pictures.under(folder)):
        raise ValueError("it holds no pictures, nor a file or folder with `train` in its name.")
    if table:
        with reading(table):
            listed = _listed(table, names, data)
        names, labels = list(listed), list(listed.values())
    else:
        labels = _by_subfolder(names)
    paths = [f"{folder}{os.sep}{name}" for name in names]
    images = pictures.decode(paths, pictures.common_size(paths, data.picture_size))
    return RawSplit(images, np.array(labels) if labels else None, files=paths)


def _by_subfolder(names: list[PurePosixPath]) -> list[str]:
    """The first level at which the folders differ, since an archive may wrap them in others."""
    folders, level = [name.parts[:-1] for name in names], 0
    while (
        len({folder[: level + 1] for folder in folders}) == 1 and max(map(len, folders)) > level + 1
    ):
        level += 1
    loose = [name for name, folder in zip(names, folders, strict=True) if len(folder) <= level]
    if 0 < len(loose) < len(names):
        raise ValueError(f"{loose[0]} has no label: the other pictures are in a folder a class.")
    return [] if loose else [folder[level] for folder in folders]


def _listed(table: Path, names: list[PurePosixPath], data: ConfigDict) -> dict[PurePosixPath, str]:
    """Each picture's label, in the table's order. Its name may lack the folder or the ending."""
    known: dict[str, set[PurePosixPath]] = {}
    for name in names:
        for form in (name.name, name.stem, str(name.with_suffix(""))):
            known.setdefault(form.lower(), set()).add(name)
    known |= {str(name): {name} for name in names}

    def meant(cell: str) -> set[PurePosixPath]:
        form = str(PurePosixPath(cell.strip().replace("\\", "/")))
        return known.get(form) or known.get(form.lower(), set())

    delimiter, skipped, (first, *later) = opening(table)
    headed = not any(meant(cell) for cell in first)
    header, probe = (first, (later or [first])[0]) if headed else ([], first)
    files = [
        place
        for place, cell in enumerate(probe)
        if re.search(pictures.ENDING, cell.strip().lower())
    ]
    files += [
        p for p, name in enumerate(header) if re.fullmatch(_FILE_COLUMN, name.strip().lower())
    ]
    file = (files or [0])[0]
    if (label := label_column(header, data)) is None and len(first) != 2:
        raise ValueError("it is not clear which column is the label. Name it in config.data.label.")
    label, listed = 1 - file if label is None else label, dict[PurePosixPath, str]()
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
            if listed.setdefault(next(iter(found)), value) != value:
                raise ValueError(f"row {number} gives {row[file]!r} a second label.")
    if missing := [name for name in names if name not in listed]:
        raise ValueError(f"it has no row for {missing[0]} ({len(missing):,} pictures have none).")
    return listed
