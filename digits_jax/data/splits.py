"""Dividing one split into two, and joining several into one.

To hold images out is to keep them from training, so that a model can be scored on images that it
hasn't seen. They are picked at random, but with a fixed seed. So every run holds out the same
images, and the scores of different runs can be compared.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.data.duplicates import find_duplicates, warn_or_refuse_duplicates
from digits_jax.data.signatures import are_duplicates
from digits_jax.errors import DataError
from digits_jax.pictures.files import PictureFiles


def choose_held_out_rows(
    whole: Split, fraction: float, *, stratify: bool = True
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Choose a random part of a split to hold out.

    Args:
        whole: The split to divide.
        fraction: The share of its images to hold out.
        stratify: Whether to hold out that same share of each class.

    Returns:
        The rows that are kept, and the rows that are held out, each in rising order.

    Raises:
        DataError: One of the parts would be empty.
    """
    held_count = round(fraction * len(whole))
    if not 0 < held_count < len(whole):
        raise DataError(
            f"Holding out {fraction:g} of {len(whole):,} images leaves one side empty."
            " Change config.data.test_fraction or config.data.validation_fraction."
        )
    order = np.random.default_rng(0).permutation(len(whole))
    if stratify:
        # Once the rows are sorted by class, evenly spaced picks give each class its share.
        order = order[np.argsort(whole.labels[order], kind="stable")]
    # Cut the order into `held_count` equal stretches, and pick the middle of each.
    middles = (2 * np.arange(held_count) + 1) * len(whole) // (2 * held_count)
    is_held_out = np.zeros(len(whole), bool)
    is_held_out[order[middles]] = True
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def split_off(whole: Split, fraction: float, *, stratify: bool = True) -> tuple[Split, Split]:
    """Hold out the part of a split that `choose_held_out_rows` chooses.

    Args:
        whole: The split to divide.
        fraction: The share of its images to hold out.
        stratify: Whether to hold out that same share of each class.

    Returns:
        The part that is kept, and the part that is held out.
    """
    kept, held_out = choose_held_out_rows(whole, fraction, stratify=stratify)
    return whole[kept], whole[held_out]


def choose_validation_rows(
    whole: Split, fraction: float, where: str, *, stratify: bool = True
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Do what `choose_held_out_rows` does, but drop held-out images that duplicate a kept one.

    Args:
        whole: The split to divide.
        fraction: The share of its images to hold out.
        where: The held-out part's name in messages.
        stratify: Whether to hold out that same share of each class.

    Returns:
        The rows for training, and the rows for validation.

    Raises:
        DataError: One of the parts would be empty, or nearly all held-out images are duplicates.
    """
    kept, held_out = choose_held_out_rows(whole, fraction, stratify=stratify)
    is_duplicate = are_duplicates(whole.signatures[held_out], whole.signatures[kept])
    if is_duplicate.any():
        warn_or_refuse_duplicates(is_duplicate, where)
    return kept, held_out[~is_duplicate]


def concatenate_splits(splits: Sequence[Split]) -> Split:
    """Join splits, one after another.

    Args:
        splits: Splits with the same image shape and the same class numbers.

    Returns:
        A split with all their images, labels and picture files. What restyling records about a
        split (`unread` and `signatures_as_read`) is not carried over from several.
    """
    if len(splits) == 1:
        return splits[0]
    images: Any = np.concatenate([split.images for split in splits])
    labels = np.concatenate([split.labels for split in splits])
    pictures = PictureFiles.concatenate([split.pictures for split in splits])
    return Split(images, labels, pictures)


def concatenate_without_duplicates(splits: Sequence[Split]) -> Split:
    """Join splits, and leave out each image that an earlier split has too.

    Args:
        splits: Splits with the same image shape and the same class numbers.

    Returns:
        A split with all of the first, and the new images of the others.
    """
    parts = [splits[0]]
    for split in splits[1:]:
        seen = np.concatenate([part.signatures for part in parts])
        new_rows = np.flatnonzero(~find_duplicates(split, seen))
        parts.append(split[new_rows])
    return concatenate_splits(parts)
