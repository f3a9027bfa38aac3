"""Held-out splits. Those made at random are the same for every run, so that runs compare."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.data.copies import LittleLeftError, without_copies
from digits_jax.data.dataset import Split
from digits_jax.errors import DataError

logger = logging.getLogger(__name__)


def hold_out(splits: dict[str, Split], data: ConfigDict, *, whole_test: bool) -> dict[str, int]:
    """Add the splits that `data` asks for, and take copies out. Returns how many each split lost.

    `splits` is changed in place, so that the whole is freed as soon as it is parted.
    """
    lost: dict[str, int] = {}

    def thin(name: str, *others: str) -> None:
        split, others = splits.pop(name), tuple(other for other in others if other in splits)
        seen, lost[name] = np.concatenate([splits[other].hashes for other in others]), len(split)
        splits[name] = without_copies(split, seen, f"{data.source} ({name})", " or ".join(others))
        lost[name] -= len(splits[name])

    def make(name: str, fraction: float) -> bool:
        if wanted := name not in splits and fraction > 0:
            splits["train"], splits[name] = split_off(
                splits["train"], fraction, stratify=data.stratify
            )
        return wanted

    if "validation" in splits:
        try:
            thin("validation", "train", "test")
        except LittleLeftError as error:  # As in the SVHN course file.
            logger.warning("%s That split is not used.", error)
    make("test", data.test_fraction)
    if make("validation", data.validation_fraction):
        thin("validation", "train")
    if "test" in splits and not whole_test:
        thin("test", "train", "validation")
    return {name: count for name, count in lost.items() if count}


def united(splits: Sequence[Split]) -> Split:
    """The first split, and each image of the others that no split before it has."""
    whole = splits[0]
    for split in splits[1:]:
        fresh = split[np.flatnonzero(~np.isin(split.hashes, whole.hashes))]
        images: Any = np.concatenate([whole.images, fresh.images])
        whole = Split(images, np.append(whole.labels, fresh.labels))
    return whole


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
