"""Keeping images that a model has seen out of the splits that it is scored on.

A model may simply remember a training image, so a duplicate of one in the test split would make its
score too high. Duplicates are found by their signatures, which signatures.py explains.
"""

import logging

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.data.signatures import Signatures, are_duplicates
from digits_jax.errors import DataError

_ENOUGH_IMAGES = 1000  # A split is refused only if fewer than this, and under a tenth, are left.

logger = logging.getLogger(__name__)


class TooFewImagesLeftError(DataError):
    """Nearly all the images of a held-out split are duplicates."""


def find_duplicates(held_out: Split, seen: Signatures) -> NDArray[np.bool_]:
    """Find the images of a split that a model has already seen.

    Args:
        held_out: The split to check.
        seen: The signatures of the images that the model has seen.

    Returns:
        A mask that is True for each image of the split that is a duplicate of a seen one.
    """
    # An image may have several signatures, such as one without its padding. Any match counts.
    by_version = [are_duplicates(version, seen) for version in held_out.query_signatures]
    return np.any(by_version, axis=0)


def drop_duplicates(
    held_out: Split, is_duplicate: NDArray[np.bool_], where: str, seen_in: str = "training"
) -> Split:
    """Remove the duplicates from a split, and log how many there were.

    Args:
        held_out: The split.
        is_duplicate: The mask that `find_duplicates` gave for it.
        where: The split's name in messages.
        seen_in: The name, in messages, of the data that has the same images.

    Returns:
        The rest of the split. It is `held_out` itself if there are no duplicates.

    Raises:
        TooFewImagesLeftError: Fewer than 1,000 images, and under a tenth of them, are left.
    """
    if not is_duplicate.any():
        return held_out
    warn_or_refuse_duplicates(is_duplicate, where, seen_in)
    return held_out[np.flatnonzero(~is_duplicate)]


def warn_or_refuse_duplicates(
    is_duplicate: NDArray[np.bool_], where: str, seen_in: str = "training"
) -> None:
    """Warn that some held-out images are left out, or stop if too few would remain.

    Args:
        is_duplicate: For each held-out image, whether it is a duplicate.
        where: The held-out split's name in messages.
        seen_in: The name of what they are duplicates of.

    Raises:
        TooFewImagesLeftError: Fewer than 1,000 images, and under a tenth of them, are left.
    """
    total = len(is_duplicate)
    duplicates = is_duplicate.sum()
    finding = f"{where}: {duplicates:,} of {total:,} images also occur in {seen_in}"
    if total - duplicates < min(_ENOUGH_IMAGES, total / 10):
        raise TooFewImagesLeftError(f"{finding}, so too few are left to score.")
    logger.warning("%s, and are left out.", finding)
