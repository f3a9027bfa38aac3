"""Kaggle's table saved by NumPy: a row an image, the label first."""

from pathlib import Path

import numpy as np

from digits_jax.data.dataset import RawSplit


def read(path: Path) -> dict[str, RawSplit]:
    table = np.lib.format.open_memmap(path, "r")  # Never unpickles, nor trusts the stated size.
    if table.ndim != 2:
        raise ValueError(f"it has shape {table.shape}, not a row an image with the label first.")
    return {"train": RawSplit(np.array(table[:, 1:]), np.array(table[:, 0]))}
