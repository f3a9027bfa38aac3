"""Keeping images that a model has seen out of what it is scored on."""

import logging

import numpy as np

from digits_jax.data.dataset import Hashes, Split
from digits_jax.errors import DataError

logger = logging.getLogger(__name__)


class LittleLeftError(DataError):
    """A held-out split is nearly all copies."""


def without_copies(held_out: Split, seen: Hashes, where: str, others: str = "training") -> Split:
    """It stops if under a tenth of the images are left, unless that is still 1,000."""
    (fresh,) = np.nonzero(~np.isin(held_out.hashes, seen))
    if len(fresh) == len(held_out):
        return held_out
    copies = len(held_out) - len(fresh)
    found = f"{where}: {copies:,} of {len(held_out):,} images also occur in {others}"
    if len(fresh) < min(1000, len(held_out) / 10):
        raise LittleLeftError(f"{found}, so too few are left to score.")
    logger.warning("%s, and are left out.", found)
    return held_out[fresh]
