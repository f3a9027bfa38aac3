"""Choosing the lines of each step's batch, so that little of a batch is padding.

Lines of similar width are put in the same batch, which is called bucketing. As in batches.py, the
choice depends only on the seed and the step, so a resumed run meets the same batches.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.text_lines import PADDED_WIDTHS, round_up_widths
from digits_jax.training.batches import batch_rows

# Each width compiles the training step again, which takes a few seconds.
_MAX_WIDTHS = 3
# A small data set gets fewer widths, or each line would always share its batch with the same few.
_LINES_FOR_A_WIDTH = 1000


def choose_padded_widths(widths: NDArray[np.intp]) -> NDArray[np.intp]:
    """Choose the few widths that need the least padding for some lines.

    Args:
        widths: The width of each training line.

    Returns:
        The width that each line is padded to.
    """
    widest = round_up_widths(widths).max()
    narrower = [width for width in PADDED_WIDTHS if width < widest]
    count = min(_MAX_WIDTHS, math.ceil(len(widths) / _LINES_FOR_A_WIDTH), len(narrower) + 1)
    choices = [(*others, widest) for others in combinations(narrower, count - 1)]
    best = min(choices, key=lambda choice: round_up_widths(widths, choice).sum())
    return round_up_widths(widths, best)


def make_line_batches(
    sampling: str, seed: int, widths: NDArray[np.intp], batch_size: int, steps: range
) -> Iterator[tuple[NDArray[np.int32], int]]:
    """Choose the batches of some steps.

    Args:
        sampling: The value of `config.train.sampling`.
        seed: The run's seed.
        widths: The width of each training line.
        batch_size: The number of lines in a batch.
        steps: The steps' numbers, from 0.

    Yields:
        For each step, the positions of its lines in the training split, and the batch's width.
    """
    padded_widths = choose_padded_widths(widths)
    batches_per_pass = math.ceil(len(widths) / batch_size)

    def make_pass(pass_number: int) -> NDArray[np.int32]:
        first_step = pass_number * batches_per_pass
        steps_of_pass = range(first_step, first_step + batches_per_pass)
        rows = batch_rows(sampling, seed, len(widths), batch_size, steps_of_pass).ravel()
        # A stable sort keeps the random order among the lines of one padded width.
        batches = rows[np.argsort(padded_widths[rows], kind="stable")].reshape(-1, batch_size)
        order_number = 0 if sampling == "shuffle_once" else pass_number
        return np.random.default_rng([seed, order_number, 1]).permutation(batches)

    for step in steps:
        pass_number, position = divmod(step, batches_per_pass)
        if position == 0 or step == steps.start:
            batches = make_pass(pass_number)
        rows = batches[position]
        yield rows, int(padded_widths[rows].max())
