"""Reads a folder of pictures, whose labels are in a `labels.csv` or are their subfolders' names.

Subfolders may be nested, as in `train/writer1/7/a.png`. A *level* is one depth of that nesting,
given as a list with the name of every picture's folder at that depth. For the two pictures
`train/7/a.png` and `test/3/b.png`, the levels are `("train", "test")` and `("7", "3")`. One level
may name the pictures' splits, and another their classes.
"""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.data.labels import is_number
from digits_jax.data.readers.label_table import read_label_table
from digits_jax.data.readers.listing import list_pictures
from digits_jax.data.readers.names import is_split_name
from digits_jax.data.readers.pictures import choose_common_size, read_pictures
from digits_jax.data.readers.task import is_for_sequence_task
from digits_jax.data.readers.unused import warn_unused
from digits_jax.errors import explain_read_errors

Level = Sequence[str]


def read_picture_folder(folder: Path, label_table: Path | None, data: ConfigDict) -> RawSplit:
    """Read all the pictures in a folder and its subfolders.

    Args:
        folder: The folder.
        label_table: Its `labels.csv`, or None to take the labels from the subfolders' names.
        data: The `config.data` section of the config.

    Returns:
        The pictures as images of one size or, for the sequence task, as their paths. It also has
        their labels, and the name of each picture's split, if the table or the subfolders give
        those.

    Raises:
        ValueError: There are no pictures, one can't be decoded, or the labels are in doubt.
        DataError: The table of labels can't be read, or doesn't match the pictures.
    """
    files, other_files = list_pictures(folder)
    if not files:
        raise ValueError("it holds no pictures, nor a file or folder with `train` in its name.")
    warn_unused(folder, [file for file in other_files if folder / file != label_table])

    labels: Sequence[str]
    row_splits = None
    if label_table is None:
        labels = _find_labels_in_folder_names(files, data)
    else:
        with explain_read_errors(label_table):
            label_by_file, row_splits = read_label_table(label_table, files, data)
        files = list(label_by_file)  # The pictures are taken in the table's order.
        labels = list(label_by_file.values())
    if row_splits is None:
        split_levels = [level for level in _list_levels(files) if _is_split_level(level)]
        row_splits = np.array(split_levels[0]) if split_levels else None

    paths = [f"{folder}{os.sep}{file}" for file in files]
    if is_for_sequence_task(data):
        split = RawSplit(np.array(paths, object), None)
    else:
        split = read_pictures(paths, choose_common_size(paths, data.picture_size))
    return split._replace(labels=np.array(labels) if labels else None, row_splits=row_splits)


def _list_levels(files: list[PurePosixPath]) -> list[Level]:
    """List the levels from the outermost inwards, down to the depth that every picture has."""
    folders_of_each_file = [file.parts[:-1] for file in files]
    return list(zip(*folders_of_each_file, strict=False))


def _is_split_level(level: Level) -> bool:
    """Tell whether a level has several folders, which are all named for splits."""
    names = set(level)
    return len(names) > 1 and all(is_split_name(name) for name in names)


def _is_digit_level(level: Level) -> bool:
    """Tell whether every folder of a level is named by one digit."""
    return all(len(name) == 1 and is_number(name) for name in set(level))


def _find_labels_in_folder_names(files: list[PurePosixPath], data: ConfigDict) -> Sequence[str]:
    """Return each picture's class, which is the name of its folder at one of the levels."""
    all_levels = _list_levels(files)
    levels = [level for level in all_levels if not _is_split_level(level)]
    varying_levels = [level for level in levels if len(set(level)) > 1]
    if varying_levels:
        return _choose_class_level(varying_levels[0], varying_levels[-1], files[0], data)

    # If the pictures are in several folders even so, and not because of their splits, then some
    # picture must lie above the level of the classes' folders.
    are_in_several_folders = len({file.parts[:-1] for file in files}) > 1
    has_split_level = len(levels) < len(all_levels)
    if are_in_several_folders and not has_split_level:
        outermost = min(files, key=lambda file: len(file.parts))
        raise ValueError(
            f"{outermost} has no label: the other pictures are in a folder for each class."
        )
    return levels[-1] if levels else []


def _choose_class_level(
    outer: Level, inner: Level, first_file: PurePosixPath, data: ConfigDict
) -> Level:
    """Decide whether the outermost or the innermost varying level names the classes."""
    if data.label == "first":
        return outer
    if data.label == "last":
        return inner
    # If each inner name occurs in only one outer folder, the inner folders just subdivide a class.
    num_pairs = len(set(zip(outer, inner, strict=True)))
    if num_pairs == len(set(inner)):
        return outer
    # The inner names recur, as in writer1/7 and writer2/7, so either level may be the class.
    digit_levels = [level for level in (outer, inner) if _is_digit_level(level)]
    if len(digit_levels) != 1:
        raise ValueError(
            f"in {first_file}, the class may be the folder {outer[0]} or the folder {inner[0]}."
            " Say first or last in config.data.label."
        )
    return digit_levels[0]
