"""Choosing the examples of each step's batch.

The choice depends only on the seed and the step, so a resumed run meets the same batches.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


def batch_rows(
    sampling: str, seed: int, examples: int, batch_size: int, steps: range
) -> NDArray[np.int32]:
    """Choose the batches of some steps.

    Args:
        sampling: The value of `config.train.sampling`.
        seed: The run's seed.
        examples: The number of training images.
        batch_size: The number of images in a batch.
        steps: The steps' numbers, from 0.

    Returns:
        Positions in the training split, of shape (steps, batch_size).
    """
    batches_per_pass = math.ceil(examples / batch_size)
    batches = []
    for step in steps:
        pass_number, position = divmod(step, batches_per_pass)
        batches.append(_make_pass(sampling, seed, examples, batch_size, pass_number)[position])
    return np.stack(batches)


@lru_cache(maxsize=2)  # A sweep may run two trials at once.
def _make_pass(
    sampling: str, seed: int, examples: int, batch_size: int, pass_number: int
) -> NDArray[np.int32]:
    """Make the batches of one pass over the examples.

    A short last batch is filled from the first, so BatchNorm never meets padding or a batch of one.
    """
    rng = np.random.default_rng([seed, 0 if sampling == "shuffle_once" else pass_number])
    shape = (math.ceil(examples / batch_size), batch_size)
    if sampling == "with_replacement":
        return rng.integers(examples, size=shape, dtype=np.int32)
    return np.resize(rng.permutation(examples).astype(np.int32), shape)
