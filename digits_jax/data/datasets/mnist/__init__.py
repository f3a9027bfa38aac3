"""MNIST: 70,000 handwritten digits of 28 x 28 pixels, in white on black.

Its four files ship in this folder, in the IDX format: a short header, and then one byte for each
pixel or label. NOTICE.md has the data's credit and licence.
"""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.idx import read_idx
from digits_jax.runtime import aligned

_FOLDER = Path(__file__).parent
_SIDE = 28
_HEADER_BYTES = 16  # In a file of images.
_KAGGLE_IMAGES = 42_000  # The labelled images in Kaggle's Digit Recognizer competition.
_KAGGLE_TRAINING_IMAGES = 29_400  # This is 70% of them.


def load_official() -> dict[str, RawSplit]:
    """Load MNIST's own splits: "train", with 60,000 images, and "test", with 10,000."""
    return {"train": RawSplit(*_read_files("train")), "test": RawSplit(*_read_files("t10k"))}


def load_kaggle_sized() -> dict[str, RawSplit]:
    """Load `mnist_42k`, a stand-in of the same size for Kaggle's file of MNIST images.

    The MNIST write-up whose experiments this project reproduces used that file, split 70/30.

    Returns:
        The splits "train" and "test". They are a fixed random draw from MNIST's training images.
    """
    images, labels = _read_files("train")
    shuffled = np.random.default_rng(0).permutation(len(labels))
    rows_by_split = {
        "train": shuffled[:_KAGGLE_TRAINING_IMAGES],
        "test": shuffled[_KAGGLE_TRAINING_IMAGES:_KAGGLE_IMAGES],
    }
    # The images are copied to aligned memory, which JAX can use without copying them again.
    return {
        name: RawSplit(aligned.concatenate([images[rows]], len(rows)), labels[rows])
        for name, rows in rows_by_split.items()
    }


def load_first_images(count: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Load the first few training images quickly, without unpacking the rest.

    Args:
        count: How many images to load.

    Returns:
        The images, with shape (count, 28, 28), and their labels.
    """
    with gzip.open(_FOLDER / "train-images-idx3-ubyte.gz") as file:
        content = file.read(_HEADER_BYTES + count * _SIDE * _SIDE)
    images = np.frombuffer(content, np.uint8, offset=_HEADER_BYTES)
    labels = read_idx(_FOLDER / "train-labels-idx1-ubyte.gz")
    return images.reshape(count, _SIDE, _SIDE), labels[:count]


def _read_files(prefix: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Read the images and the labels of one split, whose files' names start with `prefix`."""
    images = read_idx(_FOLDER / f"{prefix}-images-idx3-ubyte.gz")
    labels = read_idx(_FOLDER / f"{prefix}-labels-idx1-ubyte.gz")
    return images, labels
