"""Held-out splits. Those made at random are the same for every run, so that runs compare."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from digits_jax.data.dataset import Split
from digits_jax.data.duplicates import drop_duplicates, find_duplicates
from digits_jax.errors import DataError
from digits_jax.pictures.files import PictureFiles


def joined(splits: Sequence[Split]) -> Split:
    """Splits as they were read, one after another."""
    if len(splits) == 1:
        return splits[0]
    images: Any = np.concatenate([split.images for split in splits])
    labels = np.concatenate([split.labels for split in splits])
    return Split(images, labels, PictureFiles.joined([split.pictures for split in splits]))


def united(splits: Sequence[Split]) -> Split:
    """The first split, and each image of the others that no split before it has."""
    parts = [splits[0]]
    for split in splits[1:]:
        seen = np.concatenate([part.signatures for part in parts])
        parts.append(split[np.flatnonzero(~find_duplicates(split, seen))])
    return joined(parts)


def split_off_validation(
    whole: Split, fraction: float, where: str, *, stratify: bool = True
) -> tuple[Split, Split]:
    """Like `split_off`, but the held-out part loses its duplicates of the part that is kept."""
    kept, held_out = split_off(whole, fraction, stratify=stratify)
    return kept, drop_duplicates(held_out, find_duplicates(held_out, kept.signatures), where)


def split_off(whole: Split, fraction: float, *, stratify: bool = True) -> tuple[Split, Split]:
    """What is kept, and the `fraction` that is held out."""
    held_count = round(fraction * len(whole))
    if not 0 < held_count < len(whole):
        raise DataError(
            f"Holding out {fraction:g} of {len(whole):,} images leaves one side empty."
            " Change config.data.test_fraction or config.data.validation_fraction."
        )
    order = np.random.default_rng(0).permutation(len(whole))
    if stratify:
        # Evenly spaced picks along rows sorted by class give each class its share.
        order = order[np.argsort(whole.labels[order], kind="stable")]
    held = np.zeros(len(whole), bool)
    held[order[(2 * np.arange(held_count) + 1) * len(whole) // (2 * held_count)]] = True
    return whole[np.flatnonzero(~held)], whole[np.flatnonzero(held)]
