"""Reads a `.npz` file, which is a zip archive with a `.npy` file for each named NumPy array."""

from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.named_arrays import read_named_arrays
from digits_jax.data.readers.npy import read_array


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a `.npz` file.

    Args:
        path: The file.
        data: The `config.data` section of the config.

    Returns:
        The splits that the arrays' names give, or else one split called `train`.

    Raises:
        ValueError: The images can't be found or loaded.
    """
    with ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        return read_named_arrays(keys, partial(_load_array, archive), data)


def _load_array(archive: ZipFile, key: str) -> NDArray[Any]:
    """Load the array that has the name `key`."""
    with archive.open(f"{key}.npy") as file:
        return read_array(file)
