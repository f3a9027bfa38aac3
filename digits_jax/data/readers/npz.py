"""NumPy's archive of named arrays."""

import zipfile
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.names import from_keys
from digits_jax.data.readers.npy import read_array


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    with zipfile.ZipFile(path) as archive:

        def fetch(key: str) -> NDArray[Any]:
            with archive.open(f"{key}.npy") as file:
                return read_array(file)

        return from_keys([name.removesuffix(".npy") for name in archive.namelist()], fetch, data)
