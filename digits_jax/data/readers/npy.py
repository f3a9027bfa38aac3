"""One NumPy array: a table with a column of labels, or images with a file of labels beside."""

import math
from pathlib import Path
from typing import IO, Any

from ml_collections import ConfigDict
from numpy.lib import format as npy
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import refuse_oversize
from digits_jax.data.readers.columns import from_array
from digits_jax.data.readers.names import labels_beside
from digits_jax.errors import reading


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    with path.open("rb") as file:
        split = from_array(read_array(file), data)
    if split.labels is None and (beside := labels_beside(path)):
        with reading(beside), beside.open("rb") as file:
            split = split._replace(labels=read_array(file))
    return {"train": split}


def read_array(file: IO[bytes]) -> NDArray[Any]:
    """It never unpickles, nor trusts the size in the header."""
    first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never read.")
    refuse_oversize(math.prod(shape) * dtype.itemsize)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
