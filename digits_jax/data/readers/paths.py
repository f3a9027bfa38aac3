"""Reads the data at a path, by choosing the reader that suits the file or folder."""

import re
from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.file_formats import detect_format
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.task import is_for_sequence_task
from digits_jax.errors import explain_read_errors

Reader = Callable[[Path, ConfigDict], dict[str, RawSplit]]

# What a failed download often leaves in place of the data. Each key is a regular expression for
# the start of such a file, and its value is what the user is told.
_FAILED_DOWNLOADS = {
    rb"\Z": "it is empty.",
    rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)": "it is an HTML page, not data.",
    rb"version https://git-lfs": "it is a Git LFS pointer. Fetch the file with `git lfs pull`.",
}
_BYTES_TO_CHECK = 200


def read_path(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a data file of any supported format, or a folder.

    Args:
        path: The file or folder.
        data: The `config.data` section of the config.

    Returns:
        The splits that were found, by name. Each split's `origin` says which path it came from.

    Raises:
        DataError: The data can't be read. The message names the path and the cause.
    """
    with explain_read_errors(path):
        splits = _read_folder(path, data) if path.is_dir() else _read_file(path, data)
    return {
        name: split._replace(origin=split.origin or str(path)) for name, split in splits.items()
    }


def _read_folder(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a folder, whose entries may be data files or folders in their turn."""
    # Like the other readers, this one is imported only when it is needed.
    from digits_jax.data.readers.folder import read

    return read(path, data, read_entry=read_path)


def _read_file(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Check a data file, and then read it with the reader of its format."""
    file_format = detect_format(path)
    if file_format is None:
        raise ValueError(
            "a data file's name must end in one of .csv, .tsv, .txt (each maybe .gz), .h5,"
            " .npz, .npy, .mat, .parquet or idx3-ubyte. Pickles are never read."
        )
    if file_format == "csv" and is_for_sequence_task(data):
        raise ValueError(
            "a CSV file can't hold pictures of different widths. Give the folder that has the"
            " pictures, with a labels.csv in it."
        )
    check_size(path.stat().st_size)
    _check_for_failed_download(path)
    read = _import_reader(file_format)
    return read(path, data)


def _import_reader(file_format: str) -> Reader:
    """Import only the reader that is needed, since PyArrow, h5py and SciPy are slow to import."""
    match file_format:
        case "csv":
            from digits_jax.data.readers.csv import read
        case "hdf5":
            from digits_jax.data.readers.hdf5 import read
        case "idx":
            from digits_jax.data.readers.idx import read
        case "mat":
            from digits_jax.data.readers.mat import read
        case "npy":
            from digits_jax.data.readers.npy import read
        case "npz":
            from digits_jax.data.readers.npz import read
        case "parquet":
            from digits_jax.data.readers.parquet import read
        case _:
            raise NotImplementedError(f"there is no reader for the format {file_format}.")
    return read


def _check_for_failed_download(path: Path) -> None:
    """Raise `ValueError` if the file is empty, or is a web page or a stand-in for the real file."""
    with path.open("rb") as file:
        start = file.read(_BYTES_TO_CHECK)
    for pattern, reason in _FAILED_DOWNLOADS.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise ValueError(reason)
