"""HDF5, with its arrays at the top or in groups."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import refuse_oversize
from digits_jax.data.readers.names import from_keys

_MOST_ARRAYS = 10_000  # Links between groups can give an array very many names.


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    with h5py.File(path, "r") as file:

        def fetch(key: str) -> NDArray[Any]:
            if (array := arrays[key]) is None or array.external or array.is_virtual:
                raise ValueError("its values are kept in other files, which are not read.")
            refuse_oversize(array.nbytes)
            return array[...]

        arrays = dict(islice(_arrays(file, "", [file]), _MOST_ARRAYS + 1))
        if len(arrays) > _MOST_ARRAYS:
            raise ValueError(f"it has more arrays than the limit of {_MOST_ARRAYS:,}.")
        return from_keys(arrays, fetch, data)


def _arrays(
    group: h5py.Group, prefix: str, above: list[h5py.Group]
) -> Iterator[tuple[str, h5py.Dataset | None]]:
    """Each array under every name that links give it. A link to another file gives None."""
    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
            yield prefix + name, None
        elif (item := group.get(name)) is None:
            raise ValueError(f"its link {prefix + name} leads nowhere.")
        elif item.file != group.file:
            yield prefix + name, None
        elif isinstance(item, h5py.Dataset):
            yield prefix + name, item
        elif isinstance(item, h5py.Group) and item not in above:
            yield from _arrays(item, f"{prefix}{name}/", [*above, item])
