"""The SVHN write-up's HDF5 file. Its `X_val` repeats the other two splits, and is never read."""

from pathlib import Path

import h5py

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import refuse_oversize

_KEYS = {"train": ("X_train", "y_train"), "test": ("X_test", "y_test")}


def read(path: Path) -> dict[str, RawSplit]:
    with h5py.File(path, "r") as file:
        wanted = [key for keys in _KEYS.values() for key in keys]
        if missing := [key for key in wanted if key not in file]:
            raise ValueError(f"it lacks {', '.join(missing)}. Its keys are {', '.join(file)}.")
        refuse_oversize(sum(file[key].nbytes for key in wanted))
        return {name: RawSplit(file[x][:], file[y][:]) for name, (x, y) in _KEYS.items()}
