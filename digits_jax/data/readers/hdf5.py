"""Reads an HDF5 file (`.h5`), which holds named arrays.

The file is organised like a disk. Its arrays may sit in *groups*, which are like folders, so an
array's key may be a path such as `train/data`. A *link* gives an array or a group a second name.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.named_arrays import read_named_arrays

_MAX_ARRAYS = 10_000  # Links between groups can give one array a huge number of names.


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read an HDF5 file. No other file is read, even if this one links to it.

    Args:
        path: The file.
        data: The `config.data` section of the config.

    Returns:
        The splits that the file's keys name, or else one split called `train`.

    Raises:
        ValueError: The images can't be found or loaded, or the file has too many arrays.
    """
    with h5py.File(path, "r") as file:
        all_arrays = _walk_arrays(file, prefix="", visited=[file])
        arrays = dict(islice(all_arrays, _MAX_ARRAYS + 1))
        if len(arrays) > _MAX_ARRAYS:
            raise ValueError(f"it has more arrays than the limit of {_MAX_ARRAYS:,}.")
        return read_named_arrays(arrays, lambda key: _load_array(arrays[key]), data)


def _load_array(array: h5py.Dataset | None) -> NDArray[Any]:
    """Load an array into memory. None stands for an array in another file, which is refused."""
    if array is None or array.external or array.is_virtual:
        raise ValueError("its values are kept in other files, which are not read.")
    check_size(array.nbytes)
    return array[...]


def _walk_arrays(
    group: h5py.Group, prefix: str, visited: list[h5py.Group]
) -> Iterator[tuple[str, h5py.Dataset | None]]:
    """Yield every key under a group with its array, or with None if it leads to another file."""
    for name in group:
        key = prefix + name
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
            yield key, None
            continue
        item = group.get(name)
        if item is None:
            raise ValueError(f"its link {key} leads nowhere.")
        if item.file != group.file:
            yield key, None
        elif isinstance(item, h5py.Dataset):
            yield key, item
        # `visited` holds the groups on the way here. Following a link to one would never end.
        elif isinstance(item, h5py.Group) and item not in visited:
            yield from _walk_arrays(item, f"{key}/", [*visited, item])
