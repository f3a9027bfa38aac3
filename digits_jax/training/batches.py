"""Which examples each step sees: a function of the seed and the step alone."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


def batch_rows(
    sampling: str, seed: int, examples: int, batch_size: int, steps: range
) -> NDArray[np.int32]:
    """Row numbers of shape (steps, batch_size)."""
    places = (divmod(step, -(-examples // batch_size)) for step in steps)
    return np.stack(
        [_pass(sampling, seed, examples, batch_size, number)[batch] for number, batch in places]
    )


@lru_cache(maxsize=2)  # A sweep may run two trials at once.
def _pass(
    sampling: str, seed: int, examples: int, batch_size: int, number: int
) -> NDArray[np.int32]:
    """One pass over the examples, as batches.

    A short last batch is filled from the first, so BatchNorm never meets padding or a batch of one.
    """
    rng = np.random.default_rng([seed, 0 if sampling == "shuffle_once" else number])
    shape = (-(-examples // batch_size), batch_size)
    if sampling == "with_replacement":
        return rng.integers(examples, size=shape, dtype=np.int32)
    return np.resize(rng.permutation(examples).astype(np.int32), shape)
