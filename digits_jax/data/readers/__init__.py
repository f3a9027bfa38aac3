"""One small reader a format. Each is imported only when used, with its library.

A reader's `read(path, config.data)` gives the splits that it finds, a lone one as `train`.
"""

import gzip
import re
from collections.abc import Sequence
from importlib import import_module
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.dataset import RawSplit
from digits_jax.errors import reading
from digits_jax.pictures.files import PictureFiles
from digits_jax.pictures.pixels import as_images

MAX_BYTES = 16 * 2**30

_READERS = {
    "csv": r"\.(csv|tsv|txt)(\.gz)?$",
    "hdf5": r"\.(h5|hdf5?)$",
    "npy": r"\.npy$",
    "npz": r"\.npz$",
    "mat": r"\.mat$",
    "idx": r"(idx\d?|ubyte)(\.gz)?$",
    "parquet": r"\.(parquet|pq)$",
}
_NOT_DATA = {
    rb"\Z": "it is empty.",
    rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)": "it is an HTML page, not data.",
    rb"version https://git-lfs": "it is a Git LFS pointer. Fetch the file with `git lfs pull`.",
}


def reader_of(path: Path) -> str | None:
    return next((name for name, end in _READERS.items() if re.search(end, path.name.lower())), None)


def read_path(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    with reading(path):
        if not (reader := "folder" if path.is_dir() else reader_of(path)):
            raise ValueError(
                "a data file's name must end in one of .csv, .tsv, .txt (each maybe .gz), .h5,"
                " .npz, .npy, .mat, .parquet or idx3-ubyte. Pickles are never read."
            )
        if reader != "folder":
            _refuse_non_data(path)
        splits = import_module(f"{__name__}.{reader}").read(path, data)
    return {
        name: split._replace(origin=split.origin or str(path)) for name, split in splits.items()
    }


def open_bytes(path: Path) -> gzip.GzipFile | BufferedReader:
    """Through gzip if its content says so: a browser may unpack a download and keep the `.gz`."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def refuse_oversize(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it holds {size / 2**30:,.0f} GiB, past the limit of {MAX_BYTES >> 30}.")


def sized_like(data: ConfigDict, first: RawSplit) -> ConfigDict:
    """`data`, with pictures to be brought to the size of a split that is already read."""
    images = as_images(first.images, first.origin or data.source, data.image_shape)
    size = data.picture_size or images.shape[1:3]
    return ConfigDict({**data, "picture_size": size})


def concatenated(parts: Sequence[RawSplit]) -> RawSplit:
    if len(parts) == 1:
        return parts[0]
    shape = max(part.images.shape[1:] for part in parts)  # Some may be grey, among colour.
    images = np.concatenate([np.broadcast_to(p.images, (len(p.images), *shape)) for p in parts])
    labels = [part.labels for part in parts if part.labels is not None]
    join: Any = np.ma.concatenate if any(map(np.ma.is_masked, labels)) else np.concatenate
    pictures = PictureFiles.joined([part.pictures for part in parts])
    return RawSplit(images, join(labels) if labels else None, parts[0].origin, pictures)


def _refuse_non_data(path: Path) -> None:
    refuse_oversize(path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(200)
    for pattern, reason in _NOT_DATA.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise ValueError(reason)
