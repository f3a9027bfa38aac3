"""Images in the one form that the rest of the package sees, and the step that brings them to it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data import aligned
from digits_jax.data.labels import as_names, settle_labels
from digits_jax.data.pixels import Pixels, as_images, blocks, settle_scale
from digits_jax.errors import DataError

Hashes = NDArray[np.uint64]


class RawSplit(NamedTuple):
    """What a reader found, in whatever shape, scale and type the file has."""

    images: NDArray[Any]
    labels: NDArray[Any] | None
    origin: str = ""  # The file, and the key in it, for messages.
    files: Sequence[str] = ()  # The pictures that the images were shrunk from.


@dataclass(frozen=True)
class Split:
    images: Pixels
    labels: NDArray[np.int32]  # Positions in the data set's `class_names`.

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.integer] | slice) -> "Split":
        if isinstance(rows, slice):
            return Split(self.images[rows], self.labels[rows])
        labels = self.labels[rows]
        images = aligned.empty((len(rows), *self.images.shape[1:]), self.images.dtype)
        # The labels have checked the rows. In its default mode, `take` would fill a second copy.
        part = Split(self.images.take(rows, 0, images, "wrap"), labels)
        if "hashes" in vars(self):
            vars(part)["hashes"] = self.hashes[rows]
        return part

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.images.shape} {self.images.dtype}".encode())
        digest.update(np.ascontiguousarray(self.images).data)
        digest.update(np.ascontiguousarray(self.labels).data)
        return digest.hexdigest()[:16]

    @cached_property
    def hashes(self) -> Hashes:
        return image_hashes(self.images)


class Source(NamedTuple):
    """A source's own splits, before any is made or thinned."""

    class_names: tuple[str, ...]
    labelled: dict[str, Split]
    unlabelled: dict[str, Pixels]


@dataclass(frozen=True)
class Dataset:
    class_names: tuple[str, ...]
    train: Split
    test: Split | None = None
    validation: Split | None = None
    left_out: dict[str, int] = field(default_factory=dict)  # Copies, by the split that had them.

    @property
    def splits(self) -> dict[str, Split]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    def seen(self) -> Hashes:
        """Of the images that a model is fitted to or chosen by."""
        return np.concatenate([s.hashes for name, s in self.splits.items() if name != "test"])


def image_hashes(images: Pixels) -> Hashes:
    """One for each image, of its pixels rounded to bytes. Saved models hold these."""
    digests = bytearray()
    for rows in blocks(images):
        block = images[rows] if images.dtype == np.uint8 else images[rows].round()
        for image in np.ascontiguousarray(block, np.uint8):
            digests += hashlib.sha256(image.data).digest()[:8]
    return np.frombuffer(digests, "<u8")


def settle(raw: Mapping[str, RawSplit], data: ConfigDict) -> Source:
    """Shape, scale and labels, each settled once for the whole source."""
    images, names = {}, {}
    for name, split in raw.items():
        where = (split.origin or data.source) + f" ({name})" * (len(raw) > 1)
        images[where] = as_images(split.images, where, data.image_shape)
        if split.labels is not None:
            names[name] = as_names(split.labels, len(images[where]), where)
    if {array.shape[3] for array in images.values()} == {1, 3}:  # One split may have no colour.
        images = {where: np.broadcast_to(x, (*x.shape[:3], 3)) for where, x in images.items()}
    if len({array.shape[1:] for array in images.values()}) > 1:
        shapes = ", ".join(f"{array.shape[1:]} in {where}" for where, array in images.items())
        raise DataError(f"The splits have images of different shapes: {shapes}.")
    pixels = dict(zip(raw, settle_scale(images, data.value_range), strict=True))
    class_names, labels = settle_labels(names)
    labelled = {name: Split(pixels.pop(name), labels[name]) for name in labels}
    return Source(class_names, labelled, pixels)
