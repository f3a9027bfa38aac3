"""Reads a `.npy` file, which holds one NumPy array.

The array is a table with a column of labels, or it holds only images. In that case the labels may
be in a second file beside it, as `y_train.npy` is beside `x_train.npy`.
"""

import math
from pathlib import Path
from typing import IO, Any

from ml_collections import ConfigDict
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.label_files import find_label_file
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.tables import parse_array
from digits_jax.errors import explain_read_errors


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a `.npy` file, and the file of labels beside it if it has no labels of its own.

    Args:
        path: The file.
        data: The `config.data` section of the config.

    Returns:
        One split, called `train`.

    Raises:
        ValueError: The file is damaged or too large, or holds Python objects.
        DataError: The same is true of the file of labels.
    """
    with path.open("rb") as file:
        split = parse_array(read_array(file), data)
    if split.labels is None:
        label_file = find_label_file(path)
        if label_file is not None:
            with explain_read_errors(label_file), label_file.open("rb") as file:
                split = split._replace(labels=read_array(file))
    return {"train": split}


def read_array(file: IO[bytes]) -> NDArray[Any]:
    """Load an array as `np.load` does, but check first that its header is safe to act on.

    Args:
        file: An open `.npy` file, at its start.

    Returns:
        The array.

    Raises:
        ValueError: The header claims too large a size, or the array holds Python objects. Those are
            stored with `pickle`, and loading a pickle can run any code.
    """
    version = npy_format.read_magic(file)
    if version == (1, 0):
        shape, _, dtype = npy_format.read_array_header_1_0(file)
    else:
        shape, _, dtype = npy_format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never read.")
    check_size(math.prod(shape) * dtype.itemsize)
    file.seek(0)
    return npy_format.read_array(file, allow_pickle=False)
