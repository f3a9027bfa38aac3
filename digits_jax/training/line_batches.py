"""Choosing the lines of each step's batch, so that little of a batch is padding.

Lines of similar width are put in the same batch, which is called bucketing. As in batches.py, the
choice depends only on the seed and the step, so a resumed run meets the same batches.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.text_lines import round_up_widths
from digits_jax.training.batches import batch_rows
from digits_jax.training.length import TrainingLength

# Each width compiles the training step again. That takes about as long as training on this many
# columns of pixels, so a width is used only if it saves more padding than that.
_COLUMNS_IN_A_COMPILATION = 700_000
_MAX_WIDTHS = 5


def choose_padded_widths(widths: NDArray[np.intp], length: TrainingLength) -> NDArray[np.intp]:
    """Choose the few widths with which a run is quickest.

    Args:
        widths: The width of each training line.
        length: The run's length.

    Returns:
        The width that each line is padded to.
    """
    passes = length.steps * length.batch_size / len(widths)
    needed, lines_of_each = np.unique(round_up_widths(widths), return_counts=True)
    *narrower, widest = needed.tolist()

    def estimate_cost(choice: tuple[int, ...]) -> float:
        columns = passes * int(round_up_widths(needed, choice) @ lines_of_each)
        return columns + len(choice) * _COLUMNS_IN_A_COMPILATION

    choices = []
    for count in range(_MAX_WIDTHS):
        choices += [(*others, widest) for others in combinations(narrower, count)]
    return round_up_widths(widths, min(choices, key=estimate_cost))


def make_line_batches(
    sampling: str,
    seed: int,
    padded_widths: NDArray[np.intp],
    length: TrainingLength,
    first_step: int,
) -> Iterator[tuple[NDArray[np.int32], int]]:
    """Choose the batches of the rest of a run.

    Args:
        sampling: The value of `config.train.sampling`.
        seed: The run's seed.
        padded_widths: What `choose_padded_widths` gave for the training lines.
        length: The run's length.
        first_step: The number of steps that are already done.

    Yields:
        For each step, the positions of its lines in the training split, and the batch's width.
    """
    batch_size = length.batch_size
    batches_per_pass = math.ceil(len(padded_widths) / batch_size)

    def make_pass(pass_number: int) -> NDArray[np.int32]:
        steps_of_pass = range(pass_number * batches_per_pass, (pass_number + 1) * batches_per_pass)
        rows = batch_rows(sampling, seed, len(padded_widths), batch_size, steps_of_pass).ravel()
        # A stable sort keeps the random order among the lines of one padded width.
        batches = rows[np.argsort(padded_widths[rows], kind="stable")].reshape(-1, batch_size)
        order_number = 0 if sampling == "shuffle_once" else pass_number
        return np.random.default_rng([seed, order_number, 1]).permutation(batches)

    for step in range(first_step, length.steps):
        pass_number, position = divmod(step, batches_per_pass)
        if position == 0 or step == first_step:
            batches = make_pass(pass_number)
        rows = batches[position]
        yield rows, int(padded_widths[rows].max())
