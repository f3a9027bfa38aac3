"""SVHN, the Street View House Numbers: colour photographs of single digits, of 32 x 32 pixels.

The data is by Netzer et al. (2011), and is for non-commercial use only. Its files are downloaded to
the data folder when they are first needed.
"""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.config.config_dict import default_config, replace_fields
from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets.download import DownloadError, RemoteFile, download
from digits_jax.data.readers.concatenation import concatenate_raw_splits
from digits_jax.data.readers.paths import read_path
from digits_jax.errors import DataError
from digits_jax.runtime import aligned
from digits_jax.runtime.environment import data_home
from digits_jax.runtime.progress import Progress

URL = "http://ufldl.stanford.edu/housenumbers/"
FILES = {
    "train": RemoteFile(
        "train_32x32.mat",
        182_040_794,
        "435e94d69a87fde4fd4d7f3dd208dfc32cb6ae8af2240d066de1df7508d083b8",
    ),
    "test": RemoteFile(
        "test_32x32.mat",
        64_275_384,
        "cdce80dfb2a2c4c6160906d0bd7c68ec5a99d7ca4831afa54f09182025b6a75b",
    ),
}
EXTRA_FILE = RemoteFile(
    "extra_32x32.mat",
    1_329_278_602,
    "a133a4beb38a00fcdda90c9489e0c04f900b660ce8a316a5e854838379a71eb3",
)
_SIDE = 32

# These three define the data set `svhn_grey`.
_GREY_IMAGES_PER_DIGIT = 6000
_GREY_TRAINING_PERCENT = 70
_GREY_WEIGHTS = np.array([0.2989, 0.5870, 0.1140], np.float32)  # For red, green and blue.

# Images are turned grey in this many blocks, so that the temporary floats fit in the CPU's cache.
_BLOCK_COUNT = 256

logger = logging.getLogger(__name__)


def get_folder() -> Path:
    """Give the folder that SVHN's files are kept in."""
    return data_home() / "svhn"


def download_missing(files: Iterable[RemoteFile], progress: Progress) -> None:
    """Download those of SVHN's files that aren't in its folder.

    Args:
        files: The files that are needed.
        progress: Is told how many bytes have arrived.

    Raises:
        DataError: A download failed. The message tells the user where to put the files.
    """
    folder = get_folder()
    url = os.environ.get("DIGITS_JAX_SVHN_URL") or URL
    missing = [file for file in files if not (folder / file.name).exists()]
    for index, file in enumerate(missing):
        try:
            download(url, file, folder, progress)
        except DownloadError as error:
            names = " and ".join(remaining.name for remaining in missing[index:])
            raise DataError(
                f"SVHN is missing, and {error}.\n"
                f"Put {names} from {URL} in {folder},"
                " or run the same recipe now with --config.data.source=mnist"
            ) from error


def is_downloaded() -> bool:
    """Tell whether the training and test files are in the data folder."""
    return all((get_folder() / file.name).exists() for file in FILES.values())


def load_official(progress: Progress) -> dict[str, RawSplit]:
    """Load `svhn`, which is SVHN's own training and test splits.

    Args:
        progress: Is told how far any download has come.

    Returns:
        The splits "train" and "test".

    Raises:
        DataError: A file can't be downloaded or read.
    """
    return _load_files(FILES, progress)


def load_with_extra(progress: Progress) -> dict[str, RawSplit]:
    """Load `svhn_extra`, whose training split also has SVHN's 531,131 extra images.

    Args:
        progress: Is told how far any download has come.

    Returns:
        The splits "train" and "test".

    Raises:
        DataError: A file can't be downloaded or read.
    """
    splits = _load_files(FILES | {"extra": EXTRA_FILE}, progress)
    return {
        "train": concatenate_raw_splits([splits["train"], splits["extra"]]),
        "test": splits["test"],
    }


def load_grey_subset(progress: Progress) -> dict[str, RawSplit]:
    """Load `svhn_grey`: 6,000 grey images of each digit, drawn from both of SVHN's own splits.

    It stands in for the data of the SVHN write-up whose experiments this project reproduces.

    Args:
        progress: Is told how far any download has come.

    Returns:
        The splits "train" and "test", which have 70% and 30% of the images.

    Raises:
        DataError: A file can't be downloaded or read.
    """
    parts = load_official(progress).values()
    labels = np.concatenate([np.ravel(np.asarray(part.labels)) for part in parts])
    rows = _draw_balanced_rows(labels)
    grey = _gather_grey_images(parts, rows)
    train_count = len(rows) * _GREY_TRAINING_PERCENT // 100
    return {
        "train": RawSplit(grey[:train_count], labels[rows[:train_count]]),
        "test": RawSplit(grey[train_count:], labels[rows[train_count:]]),
    }


def _draw_balanced_rows(labels: NDArray[Any]) -> NDArray[np.intp]:
    """Draw equally many rows of each digit, in a random order that is always the same."""
    rows_by_digit = [np.flatnonzero(labels == digit) for digit in np.unique(labels)]
    rarest_count = min(len(rows) for rows in rows_by_digit)
    per_digit = min(_GREY_IMAGES_PER_DIGIT, rarest_count)
    if per_digit < _GREY_IMAGES_PER_DIGIT:
        logger.warning("These SVHN files give svhn_grey only %d images a digit.", per_digit)
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(rows)[:per_digit] for rows in rows_by_digit]
    return rng.permutation(np.concatenate(drawn))


def _gather_grey_images(parts: Iterable[RawSplit], rows: NDArray[np.intp]) -> NDArray[np.float32]:
    """Give the images in `rows` in grey. The rows are counted through all the parts in turn."""
    grey = aligned.empty((len(rows), _SIDE, _SIDE), np.float32)
    start = 0
    for part in parts:
        end = start + len(part.images)
        in_this_part = np.flatnonzero((start <= rows) & (rows < end))
        for block in np.array_split(in_this_part, _BLOCK_COUNT):
            colour = part.images[rows[block] - start]
            # The exact rounding of this sum is part of the data set's definition. The faster
            # `grey_levels` rounds differently, which would change the data set's fingerprint.
            grey[block] = np.einsum("nhwc,c->nhw", colour, _GREY_WEIGHTS)
        start = end
    return grey


def _load_files(files: dict[str, RemoteFile], progress: Progress) -> dict[str, RawSplit]:
    """Read the file of each split, after downloading those that are missing."""
    folder = get_folder()
    download_missing(files.values(), progress)
    data = replace_fields(default_config(), {"data.source": "svhn"}).data
    splits = {}
    for name, file in files.items():
        split = read_path(folder / file.name, data)["train"]  # Readers call a lone split "train".
        if split.labels is None:
            raise DataError(f"Can't read {split.origin}: it lacks the labels, y.")
        # The files label the digit 0 as 10.
        splits[name] = split._replace(labels=np.asarray(split.labels) % 10)
    return splits
