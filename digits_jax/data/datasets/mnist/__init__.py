"""MNIST, which ships with the package. NOTICE.md has its credit and licence."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.idx import read_idx
from digits_jax.runtime.aligned import joined


def official() -> dict[str, RawSplit]:
    return {"train": RawSplit(*_read("train")), "test": RawSplit(*_read("t10k"))}


def kaggle_sized() -> dict[str, RawSplit]:
    """A fixed draw of 42,000 training images, split 70/30 as the write-up splits Kaggle's file."""
    images, labels = _read("train")
    rows = np.random.default_rng(0).permutation(len(labels))
    draws = {"train": rows[:29_400], "test": rows[29_400:42_000]}
    return {
        name: RawSplit(joined([images[draw]], len(draw)), labels[draw])
        for name, draw in draws.items()
    }


def first_images(count: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The first `count` training images and their labels, without unpacking the rest."""
    folder = Path(__file__).parent
    with gzip.open(folder / "train-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + count * 28 * 28), np.uint8, offset=16)
    labels = read_idx(folder / "train-labels-idx1-ubyte.gz")
    return images.reshape(count, 28, 28), labels[:count]


def _read(prefix: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    folder = Path(__file__).parent
    return (
        read_idx(folder / f"{prefix}-images-idx3-ubyte.gz"),
        read_idx(folder / f"{prefix}-labels-idx1-ubyte.gz"),
    )
