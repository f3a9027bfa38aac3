"""SVHN's cropped digits (Netzer et al. 2011; for non-commercial use only)."""

import logging
import os
from pathlib import Path

import numpy as np

from digits_jax.config.config_dict import default_config, replaced
from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets.download import DownloadError, RemoteFile, download
from digits_jax.data.readers import concatenated, read_path
from digits_jax.errors import DataError
from digits_jax.pictures.pixels import to_grey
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
EXTRA = RemoteFile(
    "extra_32x32.mat",
    1_329_278_602,
    "a133a4beb38a00fcdda90c9489e0c04f900b660ce8a316a5e854838379a71eb3",
)
_PER_DIGIT = 6000

logger = logging.getLogger(__name__)


def is_downloaded() -> bool:
    """Whether the training and test files are in the data folder."""
    return all((data_home() / "svhn" / file.name).exists() for file in FILES.values())


def official(progress: Progress) -> dict[str, RawSplit]:
    return _read(FILES, progress)


def with_extra(progress: Progress) -> dict[str, RawSplit]:
    splits = _read(FILES | {"extra": EXTRA}, progress)
    return {"train": concatenated([splits["train"], splits["extra"]]), "test": splits["test"]}


def grey_subset(progress: Progress) -> dict[str, RawSplit]:
    """The write-up's data: 6,000 grey images a digit from both official splits, split 70/30."""
    parts = official(progress).values()
    labels = np.concatenate([np.ravel(np.asarray(part.labels)) for part in parts])
    by_digit = [np.flatnonzero(labels == digit) for digit in np.unique(labels)]
    per_digit = min(_PER_DIGIT, *map(len, by_digit))
    if per_digit < _PER_DIGIT:
        logger.warning("These SVHN files give svhn_grey only %d images a digit.", per_digit)
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.concatenate([rng.permutation(r)[:per_digit] for r in by_digit]))

    grey = aligned.empty((len(rows), 32, 32), np.float32)
    first = 0
    for part in parts:
        mine = np.flatnonzero((first <= rows) & (rows < first + len(part.images)))
        for block in np.array_split(mine, 256):  # Small blocks keep the float copies in cache.
            grey[block] = to_grey(part.images[rows[block] - first])
        first += len(part.images)
    cut = len(rows) * 7 // 10
    return {
        "train": RawSplit(grey[:cut], labels[rows[:cut]]),
        "test": RawSplit(grey[cut:], labels[rows[cut:]]),
    }


def _read(files: dict[str, RemoteFile], progress: Progress) -> dict[str, RawSplit]:
    folder = data_home() / "svhn"
    _fetch_missing(files, folder, progress)
    data = replaced(default_config(), {"data.source": "svhn"}).data
    splits = {name: read_path(folder / file.name, data)["train"] for name, file in files.items()}
    if unlabelled := [split.origin for split in splits.values() if split.labels is None]:
        raise DataError(f"Can't read {unlabelled[0]}: it lacks the labels, y.")
    # SVHN calls the digit 0 "10".
    return {name: s._replace(labels=np.asarray(s.labels) % 10) for name, s in splits.items()}


def _fetch_missing(files: dict[str, RemoteFile], folder: Path, progress: Progress) -> None:
    url = os.environ.get("DIGITS_JAX_SVHN_URL") or URL
    missing = [file for file in files.values() if not (folder / file.name).exists()]
    for position, file in enumerate(missing):
        try:
            download(url, file, folder, progress)
        except DownloadError as error:
            names = " and ".join(file.name for file in missing[position:])
            raise DataError(
                f"SVHN is missing, and {error}.\n"
                f"Put {names} from {URL} in {folder},"
                " or run the same recipe now with --config.data.source=mnist"
            ) from error
