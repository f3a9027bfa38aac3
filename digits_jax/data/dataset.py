"""Images and labels in the one form that the rest of the package sees."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.layout import FileLayout
from digits_jax.data.signatures import Signatures, are_far_apart, signatures
from digits_jax.pictures.files import PictureFiles
from digits_jax.pictures.pixels import Pixels
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime import aligned


class RawSplit(NamedTuple):
    """What a reader found, in whatever shape, scale and type the file has."""

    images: NDArray[Any]
    labels: NDArray[Any] | None  # Masked where the file says that an image has no label.
    origin: str = ""  # The file, and the key in it, for messages.
    pictures: PictureFiles | None = None
    row_splits: NDArray[np.str_] | None = None  # Each row's split, if the file has such a column.
    originals: Signatures | None = None  # Of the images that these were drawn from.

    def select(self, rows: NDArray[np.integer]) -> "RawSplit":
        """The images in `rows`, with their labels."""
        labels = None if self.labels is None else self.labels[rows]
        pictures = self.pictures and self.pictures.select(rows)
        return RawSplit(self.images[rows], labels, self.origin, pictures)


@dataclass(frozen=True)
class Split:
    """Labelled images, of shape (images, height, width, channels) and from 0 to 255."""

    images: Pixels
    labels: NDArray[np.int32]  # Positions in the data set's `class_names`.
    pictures: PictureFiles | None = None
    # The last two are for a held-out split that was brought to a model's form.
    unread: NDArray[np.bool_] | None = None  # Pictures in which not exactly one digit was found.
    signatures_as_read: tuple[Signatures, ...] = ()  # From before its images were changed.

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.integer] | slice) -> "Split":
        labels = self.labels[rows]
        if isinstance(rows, slice):
            images = self.images[rows]
        else:
            images = aligned.empty((len(rows), *self.images.shape[1:]), self.images.dtype)
            # The labels have checked the rows. By default, `take` would fill a second copy.
            self.images.take(rows, 0, images, "wrap")
        part = Split(
            images,
            labels,
            self.pictures and self.pictures.select(rows),
            None if self.unread is None else self.unread[rows],
            tuple(each[rows] for each in self.signatures_as_read),
        )
        if "signatures" in vars(self):
            vars(part)["signatures"] = self.signatures[rows]
        return part

    def without_unread(self) -> "Split":
        """The split without the pictures that gave no digit or several."""
        return self if self.unread is None else self[np.flatnonzero(~self.unread)]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{self.images.shape} {self.images.dtype}".encode())
        digest.update(np.ascontiguousarray(self.images).data)
        digest.update(np.ascontiguousarray(self.labels).data)
        return digest.hexdigest()[:16]

    @cached_property
    def signatures(self) -> Signatures:
        return signatures(self.images)

    @property
    def every_signature(self) -> tuple[Signatures, ...]:
        """What copies are found by. Redrawn images don't count, since different ones grow alike."""
        return self.signatures_as_read or (self.signatures,)

    def known_signatures(self) -> Signatures:
        """What other images are compared with, to find copies of these.

        People make colour grey in two ways, which give a photograph different signatures.
        """
        known = list(self.every_signature)
        if self.images.shape[3] == 3 and not self.signatures_as_read:
            known.append(self._signatures_of_the_mean)
        return np.concatenate(known)

    @cached_property
    def _signatures_of_the_mean(self) -> Signatures:
        of_the_mean = signatures(self.images, equal_weights=True)
        return of_the_mean[are_far_apart(self.signatures, of_the_mean)]


@dataclass(frozen=True)
class Dataset:
    """The splits that a run trains on and is scored on."""

    class_names: tuple[str, ...]
    train: Split
    test: Split | None = None
    validation: Split | None = None
    left_out: dict[str, int] = field(default_factory=dict)  # Copies, by the split that had them.
    style: ImageStyle | None = (
        None  # Of the training images. The other splits have been brought to it.
    )
    layout: FileLayout = field(default_factory=FileLayout)
    originals: tuple[Signatures, ...] = ()  # Of images that the training images were drawn from.

    @property
    def splits(self) -> dict[str, Split]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    def seen(self) -> Signatures:
        """The signatures of the images that a model is fitted to or chosen by."""
        splits = [split for name, split in self.splits.items() if name != "test"]
        return np.concatenate([*(split.known_signatures() for split in splits), *self.originals])
