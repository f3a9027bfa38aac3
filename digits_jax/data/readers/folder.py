"""Reads a folder, after working out how it is arranged.

A folder may have a file or a subfolder for each split, such as `train.csv` and `test.csv`. Or it
may hold labelled pictures, which `picture_folder.py` reads. Either may lie inside *wrapper* folders
that add nothing, which is what unpacking an archive often leaves.

An *entry* is a file or a subfolder that is directly inside a folder.
"""

from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.concatenation import concatenate_raw_splits
from digits_jax.data.readers.file_formats import detect_format
from digits_jax.data.readers.label_files import is_label_file
from digits_jax.data.readers.listing import is_hidden, is_note, is_picture, walk_files
from digits_jax.data.readers.names import find_split_in_name
from digits_jax.data.readers.picture_folder import read_picture_folder
from digits_jax.data.readers.splits import divide_by_split_column
from digits_jax.data.readers.task import is_for_sequence_task
from digits_jax.data.readers.unused import warn_unused
from digits_jax.pictures.pixels import as_images

EntryReader = Callable[[Path, ConfigDict], dict[str, RawSplit]]

_MAX_WRAPPER_DEPTH = 20  # There must be a limit, since a link may lead back to a folder above it.
_MAX_NAMES_SHOWN = 5


def read(path: Path, data: ConfigDict, read_entry: EntryReader) -> dict[str, RawSplit]:
    """Read a folder of splits or a folder of pictures.

    Args:
        path: The folder.
        data: The `config.data` section of the config.
        read_entry: The function that reads one split's file or subfolder, in any format.

    Returns:
        The splits that the entries are named for. A folder of pictures is one split, `train`.

    Raises:
        ValueError: The folder holds no images, or its splits or labels are in doubt.
        DataError: A file in it can't be read.
    """
    folder = path
    unused: list[Path] = []
    # Go down through any wrapper folders, until one has a table of labels or has splits.
    for _ in range(_MAX_WRAPPER_DEPTH):
        entries = [entry for entry in sorted(folder.iterdir()) if not is_hidden(entry.name)]
        label_tables = [entry for entry in entries if entry.name.lower() == "labels.csv"]
        if label_tables:
            warn_unused(path, unused)
            return {"train": read_picture_folder(folder, label_tables[0], data)}

        image_entries = [entry for entry in entries if _holds_images(entry)]
        unused += [entry for entry in entries if not _get_split_name(entry) and _may_be_data(entry)]
        if _are_splits(image_entries):
            unused += [entry for entry in entries if _get_split_name(entry) and _is_txt(entry)]
            warn_unused(path, unused)
            split_entries = [entry for entry in image_entries if _get_split_name(entry)]
            return _read_splits(split_entries, data, read_entry)

        subfolders = [entry for entry in image_entries if entry.is_dir()]
        if len(subfolders) != 1:
            break
        folder = subfolders[0]
        if _get_split_name(folder):
            other = next(entry for entry in image_entries if not _get_split_name(entry))
            raise ValueError(
                f"{folder.name} is named as a split, but {other.name} beside it is not."
                " Move that away, or name the one to read."
            )
        unused.remove(folder)
    return {"train": read_picture_folder(path, None, data)}


def _are_splits(entries: list[Path]) -> bool:
    """Tell whether one of the entries is named as a training split, or all are named as splits."""
    names = {_get_split_name(entry) for entry in entries}
    return "train" in names or (len(names) > 0 and None not in names)


def _read_splits(
    entries: list[Path], data: ConfigDict, read_entry: EntryReader
) -> dict[str, RawSplit]:
    """Read each entry as the split that it is named for, unless it holds several splits itself."""
    parts_by_split: dict[str, dict[Path, RawSplit]] = {}
    # The training split is read first, so that it decides the size of every split's pictures.
    for entry in sorted(entries, key=lambda entry: _get_split_name(entry) != "train"):
        splits = divide_by_split_column(read_entry(entry, data), str(entry))
        first_split = next(iter(splits.values()))
        data = _set_picture_size(data, first_split)
        if len(splits) == 1:
            splits = {str(_get_split_name(entry)): first_split}
        for name, split in splits.items():
            parts_by_split.setdefault(name, {})[entry] = split

    # Only Parquet data is normally published with one split spread over several files.
    for name, parts in parts_by_split.items():
        if len(parts) > 1 and any(detect_format(entry) != "parquet" for entry in parts):
            listed = " and ".join(entry.name for entry in list(parts)[:_MAX_NAMES_SHOWN])
            raise ValueError(f"{listed} are each a {name} split. Name one in config.data.source.")
    return {
        name: concatenate_raw_splits(list(parts.values())) for name, parts in parts_by_split.items()
    }


def _set_picture_size(data: ConfigDict, split: RawSplit) -> ConfigDict:
    """Copy `data`, with its `picture_size` set to that of a split's images if it wasn't set."""
    if is_for_sequence_task(data):  # Lines have no common size.
        return data
    images = as_images(split.images, split.origin or data.source, data.image_shape)
    return ConfigDict({**data, "picture_size": data.picture_size or images.shape[1:3]})


def _get_split_name(entry: Path) -> str | None:
    """Return the split that an entry is named for. One picture, like `test.png`, is no split."""
    return None if is_picture(entry.name) else find_split_in_name(entry.name)


def _holds_images(entry: Path) -> bool:
    """Tell whether a file is a picture or a file of images, or a folder has any such file."""
    if entry.is_dir():
        return any(_holds_images(entry / file) for file in walk_files(entry))
    if is_picture(entry.name):
        return True
    return detect_format(entry) is not None and not _is_txt(entry) and not is_label_file(entry)


def _is_txt(entry: Path) -> bool:
    """Tell whether it is a `.txt` file. In a folder, that is far more often a note than a table."""
    return entry.suffix.lower() == ".txt"


def _may_be_data(entry: Path) -> bool:
    """Tell whether the user should be warned if an entry is not read."""
    if entry.is_dir():
        return _holds_images(entry)
    return not is_note(entry.name) and not is_label_file(entry)
