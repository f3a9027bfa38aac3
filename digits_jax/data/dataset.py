"""Labelled images in the one form that the rest of the package sees."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.pixels import Pixels, as_images, settle_scale
from digits_jax.errors import DataError

MAX_CLASSES = 1000


class RawSplit(NamedTuple):
    """What a reader found, in whatever shape, scale and type the file has."""

    images: NDArray[Any]
    labels: NDArray[Any]


@dataclass(frozen=True)
class Split:
    images: Pixels
    labels: NDArray[np.int32]  # Positions in the data set's `class_names`.

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.integer] | slice) -> "Split":
        return Split(self.images[rows], self.labels[rows])

    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.images.shape} {self.images.dtype}".encode())
        digest.update(np.ascontiguousarray(self.images).data)
        digest.update(np.ascontiguousarray(self.labels).data)
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Dataset:
    class_names: tuple[str, ...]
    train: Split
    test: Split
    validation: Split | None = None

    @property
    def splits(self) -> dict[str, Split]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}


def settle(raw: Mapping[str, RawSplit], source: str) -> tuple[tuple[str, ...], dict[str, Split]]:
    """Class names and splits, with shape, scale and labels settled once for the whole source."""
    images, labels = {}, {}
    for name, split in raw.items():
        where = f"{source} ({name})" if len(raw) > 1 else source
        images[name] = as_images(split.images, where)
        labels[name] = _whole_labels(split.labels, len(images[name]), where)
    if len(shapes := {array.shape[1:] for array in images.values()}) > 1:
        raise DataError(f"{source}: the splits have images of different shapes, {sorted(shapes)}.")
    classes = np.unique(np.concatenate(list(labels.values())))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DataError(
            f"{source}: the number of different labels is {len(classes):,}, and must be 2 to"
            f" {MAX_CLASSES:,}. Is the label where it should be?"
        )
    pixels = settle_scale(list(images.values()), source)
    return tuple(map(str, classes)), {
        name: Split(scaled, np.searchsorted(classes, labels[name]).astype(np.int32))
        for name, scaled in zip(raw, pixels, strict=True)
    }


def _whole_labels(labels: NDArray[Any], count: int, where: str) -> NDArray[np.int64]:
    if labels.shape not in {(count,), (count, 1)}:
        raise DataError(f"{where}: {count:,} images, but labels of shape {labels.shape}.")
    if labels.dtype.kind not in "uif":
        raise DataError(f"{where}: labels must be whole numbers, not {labels.dtype}.")
    labels = labels.ravel()
    if (bad := np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))).size:
        raise DataError(
            f"{where}: the label of image {bad[0] + 1} is {labels[bad[0]]}, not a whole number."
        )
    return labels.astype(np.int64)
