"""Keeping images that a model has seen out of what it is scored on."""

import hashlib
import logging

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.data.signatures import Signatures, are_duplicates
from digits_jax.errors import DataError
from digits_jax.pictures.pixels import Pixels, blocks

Hashes = NDArray[np.uint64]

logger = logging.getLogger(__name__)


class LittleLeftError(DataError):
    """A held-out split is nearly all copies."""


def find_duplicates(held_out: Split, seen: Signatures) -> NDArray[np.bool_]:
    """Which images of a split are copies of the `seen` ones."""
    return np.any([are_duplicates(each, seen) for each in held_out.every_signature], 0)


def drop_duplicates(
    held_out: Split, copies: NDArray[np.bool_], where: str, others: str = "training"
) -> Split:
    """The split without the rows marked in `copies`. `others` says what they are copies of.

    It stops if under a tenth of the images are left, unless that is still 1,000.
    """
    if not copies.any():
        return held_out
    fresh = np.flatnonzero(~copies)
    found = f"{where}: {copies.sum():,} of {len(held_out):,} images also occur in {others}"
    if len(fresh) < min(1000, len(held_out) / 10):
        raise LittleLeftError(f"{found}, so too few are left to score.")
    logger.warning("%s, and are left out.", found)
    return held_out[fresh]


def image_hashes(images: Pixels) -> Hashes:
    """One for each image, of its pixels rounded to bytes. Models in formats 2 and 3 hold these."""
    digests = bytearray()
    for rows in blocks(images):
        block = images[rows] if images.dtype == np.uint8 else images[rows].round()
        for image in np.ascontiguousarray(block, np.uint8):
            digests += hashlib.sha256(image.data).digest()[:8]
    return np.frombuffer(digests, "<u8")
