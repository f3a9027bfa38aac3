"""The types that hold images and their labels.

A split is the part of a data set that has one purpose. A model learns from the training split, its
settings are chosen on the validation split, and its final score comes from the test split. The last
two are called held-out splits, since they are kept out of training.

A reader gives a `RawSplit`. Normalising turns that into a `Split`, and a `Dataset` holds the splits
of one run. A signature is a short hash by which duplicate images are found (see signatures.py).
"""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.layout import FileLayout
from digits_jax.data.signatures import Signatures, are_far_apart, compute_signatures, mix_in_labels
from digits_jax.pictures.files import PictureFiles
from digits_jax.pictures.style import ImageStyle
from digits_jax.pictures.text_lines import MIN_WIDTH
from digits_jax.runtime import aligned

_FINGERPRINT_LENGTH = 16  # In hexadecimal digits.


class RawSplit(NamedTuple):
    """A split as a reader found it, in whatever shape, scale and type the file has.

    Attributes:
        images: The images, one along the first axis for each row of the split. For the sequence
            task it may be an array of objects, such as the paths of pictures.
        labels: Their labels, or None if there are none. Where the file says that only some images
            have no label, this is a NumPy masked array in which those are masked.
        origin: The file, and the key in it, for messages.
        pictures: The picture files that the images were decoded from, if any.
        row_splits: The name of each row's split, if the file is a table with such a column.
        original_signatures: If the images were made by redrawing other images, the signatures of
            those others.
    """

    images: NDArray[Any]
    labels: NDArray[Any] | None
    origin: str = ""
    pictures: PictureFiles | None = None
    row_splits: NDArray[np.str_] | None = None
    original_signatures: Signatures | None = None

    def select(self, rows: NDArray[np.integer]) -> "RawSplit":
        """Take some of the images.

        Args:
            rows: The indices of the images to take.

        Returns:
            Those images, with their labels and picture files.
        """
        labels = None if self.labels is None else self.labels[rows]
        pictures = None if self.pictures is None else self.pictures.select(rows)
        return RawSplit(self.images[rows], labels, self.origin, pictures)


@dataclass(frozen=True)
class Split:
    """Labelled images that are ready for a model. `split[rows]` gives some of them as a split.

    Attributes:
        images: The pixels, from 0 to 255, with shape (images, height, width, channels). For the
            sequence task they are lines, each of its own width (see pictures/text_lines.py).
        labels: Each image's class number, which is an index into the data set's `class_names`. For
            the sequence task they are strings.
        pictures: The picture files that the images were decoded from, if any.
        unread: True for each picture in which no digit, or more than one, was found. It is set only
            in a held-out split that has been through `held_out.restyle_split`.
        signatures_as_read: The signatures that the images had before `held_out.restyle_split`
            changed them. There is one array for each earlier version of the images.
    """

    images: NDArray[Any]
    labels: NDArray[Any]
    pictures: PictureFiles | None = None
    unread: NDArray[np.bool_] | None = None
    signatures_as_read: tuple[Signatures, ...] = ()

    def __len__(self) -> int:
        """Give the number of images."""
        return len(self.labels)

    @property
    def has_lines(self) -> bool:
        """Whether the images are lines and the labels are strings."""
        return self.images.dtype == object

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The height, width and channels of an image. For lines, it has the least width allowed."""
        if not self.has_lines:
            return self.images.shape[1:]
        height, _, channels = self.images[0].shape
        return height, MIN_WIDTH, channels

    def __getitem__(self, rows: NDArray[np.integer] | slice) -> "Split":
        """Take some of the images.

        Args:
            rows: The indices of the images to take, or a slice.

        Returns:
            A split of those images, with everything that is known about each.
        """
        labels = self.labels[rows]
        if isinstance(rows, slice) or self.has_lines:
            images = self.images[rows]
        else:
            images = aligned.empty((len(rows), *self.images.shape[1:]), self.images.dtype)
            # In its default mode, `take` checks the indices and fills a temporary copy first. The
            # "wrap" mode does neither, and indexing the labels has already checked the indices.
            self.images.take(rows, axis=0, out=images, mode="wrap")
        part = Split(
            images,
            labels,
            pictures=None if self.pictures is None else self.pictures.select(rows),
            unread=None if self.unread is None else self.unread[rows],
            signatures_as_read=tuple(version[rows] for version in self.signatures_as_read),
        )
        # A cached property keeps its value in `vars(self)`. Pass the signatures on if they have
        # been computed, so that the part needn't compute them again.
        if "signatures" in vars(self):
            vars(part)["signatures"] = self.signatures[rows]
        return part

    def without_unread(self) -> "Split":
        """Give the split without the pictures in which no digit, or more than one, was found."""
        if self.unread is None:
            return self
        return self[np.flatnonzero(~self.unread)]

    @cached_property
    def fingerprint(self) -> str:
        """A short checksum of the whole split, which tells whether two runs had the same data."""
        digest = hashlib.sha256(f"{self.images.shape} {self.images.dtype}".encode())
        if self.has_lines:
            for line, label in zip(self.images, self.labels.tolist(), strict=True):
                digest.update(f"{line.shape} {label!r}".encode())
                digest.update(np.ascontiguousarray(line).data)
        else:
            digest.update(np.ascontiguousarray(self.images).data)
            digest.update(np.ascontiguousarray(self.labels).data)
        return digest.hexdigest()[:_FINGERPRINT_LENGTH]

    @cached_property
    def signatures(self) -> Signatures:
        """The signature of each of `images`."""
        return self._compute_signatures(equal_weights=False)

    @property
    def query_signatures(self) -> tuple[Signatures, ...]:
        """The signatures to look up, to learn whether these images are duplicates of others.

        There is one array for each version of the images. If the images were restyled, only their
        earlier versions count, because restyling can make different images look alike.
        """
        return self.signatures_as_read or (self.signatures,)

    def known_signatures(self) -> Signatures:
        """Give the signatures that other images are looked up in, to find duplicates of these.

        People turn colour into grey either by a weighted sum of the channels or by their plain
        mean. The two can give a photograph different signatures, so both are included.

        Returns:
            One array, which may have more rows than the split has images.
        """
        known = list(self.query_signatures)
        is_colour = self.image_shape[2] == 3
        if is_colour and not self.signatures_as_read:
            known.append(self._channel_mean_signatures)
        return np.concatenate(known)

    @cached_property
    def _channel_mean_signatures(self) -> Signatures:
        """The signatures of the channels' plain mean, where they are far from the usual ones."""
        of_the_mean = self._compute_signatures(equal_weights=True)
        return of_the_mean[are_far_apart(self.signatures, of_the_mean)]

    def _compute_signatures(self, *, equal_weights: bool) -> Signatures:
        """Compute the images' signatures. Those of lines depend on their labels too."""
        signatures = compute_signatures(self.images, equal_weights=equal_weights)
        return mix_in_labels(signatures, self.labels) if self.has_lines else signatures


@dataclass(frozen=True)
class Dataset:
    """The splits that a run trains on and is scored on.

    Attributes:
        class_names: The name of each class. A label is an index into these. For the sequence task
            they are the alphabet: every character that a label has.
        train: The images that the model learns from.
        test: The images for the final score, if there are any.
        validation: The images for choosing settings, if there are any.
        duplicates_left_out: How many duplicates were removed from each split, by its name.
        style: What the training images look like. The other splits have been restyled to match.
        layout: How the data was stored, so that more files of the kind can be read in the same way.
        original_signatures: If the training images were made by redrawing other images, the
            signatures of those others.
    """

    class_names: tuple[str, ...]
    train: Split
    test: Split | None = None
    validation: Split | None = None
    duplicates_left_out: dict[str, int] = field(default_factory=dict)
    style: ImageStyle | None = None
    layout: FileLayout = field(default_factory=FileLayout)
    original_signatures: tuple[Signatures, ...] = ()

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name, in the order train, validation, test."""
        by_name = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in by_name.items() if split is not None}

    def seen_signatures(self) -> Signatures:
        """Give the signatures of every image that a model is trained or validated on.

        A saved model keeps them, so that it is never scored on an image that it has seen.
        """
        known = [split.known_signatures() for name, split in self.splits.items() if name != "test"]
        return np.concatenate([*known, *self.original_signatures])
