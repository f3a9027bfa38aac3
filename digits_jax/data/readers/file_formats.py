"""Tells the format of a data file from the ending of its name."""

import re
from pathlib import Path

# Each format has the name of the module that reads it. The values are regular expressions.
_ENDINGS = {
    "csv": r"\.(csv|tsv|txt)(\.gz)?$",
    "hdf5": r"\.(h5|hdf5?)$",
    "npy": r"\.npy$",
    "npz": r"\.npz$",
    "mat": r"\.mat$",
    "idx": r"(idx\d?|ubyte)(\.gz)?$",
    "parquet": r"\.(parquet|pq)$",
}


def detect_format(path: Path) -> str | None:
    """Tell which data format a file's name says that it has.

    Args:
        path: The file. It is not opened, and need not exist.

    Returns:
        The name of the format, such as "csv". It is None if the name is not that of a data file,
        which is also the case for a picture.
    """
    name = path.name.lower()
    for file_format, ending in _ENDINGS.items():
        if re.search(ending, name):
            return file_format
    return None
