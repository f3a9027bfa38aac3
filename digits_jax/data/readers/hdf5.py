"""HDF5, with its arrays at the top or in groups."""

from pathlib import Path
from typing import Any

import h5py
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import refuse_oversize
from digits_jax.data.readers.names import from_keys


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    with h5py.File(path, "r") as file:

        def fetch(key: str) -> NDArray[Any]:
            if (array := file[key]).external or array.is_virtual:
                raise ValueError("its values are kept in other files, which are not read.")
            refuse_oversize(array.nbytes)
            return array[...]

        keys: list[str] = []
        file.visit(keys.append)
        return from_keys([key for key in keys if isinstance(file[key], h5py.Dataset)], fetch, data)
