"""Splits made at random. They are the same for every run, so that runs can be compared."""

import numpy as np

from digits_jax.data.dataset import Split
from digits_jax.errors import DataError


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
