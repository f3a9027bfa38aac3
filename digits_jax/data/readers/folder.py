"""A folder: of pictures, labelled by subfolder or in `labels.csv`, or of a source a split."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.data.labels import is_number
from digits_jax.data.readers import concatenated, pictures, read_path, reader_of, sized_like
from digits_jax.data.readers.label_table import read_labels
from digits_jax.data.readers.names import is_split_name, split_named, warn_unused
from digits_jax.data.readers.splits import parted_by_column
from digits_jax.errors import reading

_MOST_WRAPPERS = 20  # A link may lead back to a folder above it.


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """An archive may have wrapped the data in other folders, so those are entered first."""
    folder, passed = path, list[Path]()
    for _ in range(_MOST_WRAPPERS):
        entries = [each for each in sorted(folder.iterdir()) if not pictures.is_hidden(each.name)]
        if table := next((each for each in entries if each.name.lower() == "labels.csv"), None):
            warn_unused(path, passed)
            return {"train": _pictures(folder, table, data)}
        holders = [entry for entry in entries if _holds_images(entry)]
        names = {_split_of(entry) for entry in holders}
        passed += [entry for entry in entries if _split_of(entry) is None and _may_be_data(entry)]
        if "train" in names or (names and None not in names):
            warn_unused(path, passed + [e for e in entries if _split_of(e) and _is_text(e)])
            return _splits([entry for entry in holders if _split_of(entry)], data)
        inner = [entry for entry in holders if entry.is_dir()]
        if len(inner) != 1:
            break
        passed.remove(folder := inner[0])
    return {"train": _pictures(path, None, data)}


def _splits(entries: list[Path], data: ConfigDict) -> dict[str, RawSplit]:
    """Each entry is the split that it is named for, unless it holds several splits itself."""
    found: dict[str, dict[Path, RawSplit]] = {}
    for entry in sorted(entries, key=lambda entry: _split_of(entry) != "train"):
        inside = parted_by_column(read_path(entry, data), str(entry))
        first = next(iter(inside.values()))
        data = sized_like(data, first)
        for name, split in inside.items() if len(inside) > 1 else [(str(_split_of(entry)), first)]:
            found.setdefault(name, {})[entry] = split
    for name, shards in found.items():
        if len(shards) > 1 and set(map(reader_of, shards)) != {"parquet"}:
            names = " and ".join(entry.name for entry in list(shards)[:5])
            raise ValueError(f"{names} are each a {name} split. Name one in config.data.source.")
    return {name: concatenated(list(shards.values())) for name, shards in found.items()}


def _split_of(entry: Path) -> str | None:
    return None if pictures.is_picture(entry.name) else split_named(entry.name)


def _holds_images(entry: Path) -> bool:
    """Whether a file is a picture or a file of images, or a folder has any such file."""
    if entry.is_dir():
        return any(_holds_images(entry / name) for name in pictures.files_under(entry))
    if pictures.is_picture(entry.name):
        return True
    return reader_of(entry) is not None and not _is_text(entry) and not _holds_labels(entry)


def _holds_labels(file: Path) -> bool:
    words = re.split(r"[-_. ]", file.name.lower())
    named_so = any(re.fullmatch("y|labels?|targets?", word) for word in words)
    return named_so and reader_of(file) in ("idx", "npy")


def _is_text(entry: Path) -> bool:
    """A .txt file may be a table, but in a folder it is far more often a note or a list."""
    return entry.suffix.lower() == ".txt"


def _may_be_data(entry: Path) -> bool:
    if entry.is_dir():
        return _holds_images(entry)
    return not pictures.is_note(entry.name) and not _holds_labels(entry)


def _pictures(folder: Path, table: Path | None, data: ConfigDict) -> RawSplit:
    names, others = pictures.under(folder)
    if not names:
        raise ValueError("it holds no pictures, nor a file or folder with `train` in its name.")
    warn_unused(folder, [other for other in others if folder / other != table])
    labels: Sequence[str]
    splits = None
    if table:
        with reading(table):
            listed, splits = read_labels(table, names, data)
        names, labels = list(listed), list(listed.values())
    levels = _levels(names)
    if splits is None:
        splits = next((np.array(level) for level in levels if _names_splits(level)), None)
    if not table:
        labels = _by_subfolder(names, [each for each in levels if not _names_splits(each)], data)
    paths = [f"{folder}{os.sep}{name}" for name in names]
    split = pictures.decode(paths, pictures.common_size(paths, data.picture_size))
    return split._replace(labels=np.array(labels) if labels else None, row_splits=splits)


def _levels(names: list[PurePosixPath]) -> list[Sequence[str]]:
    """For each depth of folders that every picture has, the name of each picture's folder."""
    return list(zip(*(name.parts[:-1] for name in names), strict=False))


def _names_splits(level: Sequence[str]) -> bool:
    return len(set(level)) > 1 and all(map(is_split_name, set(level)))


def _by_subfolder(
    names: list[PurePosixPath], levels: list[Sequence[str]], data: ConfigDict
) -> Sequence[str]:
    """Each picture's class, from the level of folders at which the pictures' paths differ."""
    differing = [level for level in levels if len(set(level)) > 1]
    if not differing:
        if len({name.parts[:-1] for name in names}) > 1 and len(levels) == len(_levels(names)):
            loose = min(names, key=lambda name: len(name.parts))
            raise ValueError(f"{loose} has no label: the other pictures are in a folder a class.")
        return levels[-1] if levels else []
    outer, inner = differing[0], differing[-1]
    if data.label in ("first", "last"):
        return outer if data.label == "first" else inner
    # If the same inner names recur, as in writer1/7 and writer2/7, either level may be the class.
    if len(set(zip(outer, inner, strict=True))) == len(set(inner)):
        return outer
    of_digits = [
        level for level in (outer, inner) if all(is_number(n) and len(n) == 1 for n in set(level))
    ]
    if len(of_digits) != 1:
        raise ValueError(
            f"in {names[0]}, the class may be the folder {outer[0]} or the folder {inner[0]}."
            " Say first or last in config.data.label."
        )
    return of_digits[0]
