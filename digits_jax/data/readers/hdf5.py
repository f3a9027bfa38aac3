"""HDF5 with the SVHN write-up's keys, or with the groups that USPS is usually shared in.

The write-up's `X_val` repeats its other two splits, and is never read.
"""

from pathlib import Path

import h5py

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import refuse_oversize


def read(path: Path) -> dict[str, RawSplit]:
    with h5py.File(path, "r") as file:
        forms = ("{}/data", "{}/target") if "train/data" in file else ("X_{}", "y_{}")
        keys = {split: [form.format(split) for form in forms] for split in ("train", "test")}
        wanted = [key for pair in keys.values() for key in pair]
        if missing := [key for key in wanted if key not in file]:
            raise ValueError(f"it lacks {', '.join(missing)}. Its keys are {', '.join(file)}.")
        refuse_oversize(sum(file[key].nbytes for key in wanted))
        return {name: RawSplit(file[x][:], file[y][:]) for name, (x, y) in keys.items()}
