"""digits_jax's entry in the timing of a reader's training step.

The steps come from `run_chunks`, as those of every other run do.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.baselines.ours import open_config
from benchmarks.harness import step_timer
from benchmarks.harness.workload import Workload
from digits_jax.config.config_dict import replace_fields
from digits_jax.data.dataset import Split
from digits_jax.models.classifier import ModelSpec
from digits_jax.pictures.text_lines import as_object_array
from digits_jax.training.loop import initial_state, run_chunks


def time_steps(workload: Workload) -> dict[str, Any]:
    """Time one training step at each width of the recipe's batches.

    Args:
        workload: The lines, the batches and the recipe.

    Returns:
        The figures of `step_timer.time_steps`.
    """
    length = {
        "train.epochs": 1,
        "train.steps_per_epoch": step_timer.MAX_STEPS,
        "train.steps_per_dispatch": step_timer.MIN_TIMED_STEPS,
    }
    config = replace_fields(open_config(workload), length)
    alphabet = tuple(workload.load_array("alphabet").tolist())
    columns = workload.load_array("train_columns")
    widths = workload.load_array("train_widths")
    codes = workload.load_array("train_codes")
    ends = widths.cumsum()

    def start_training(rows: np.ndarray, width: int) -> Iterator[int]:
        # A split of just these lines makes them every step's batch, and is padded to `width`.
        lines = [columns[ends[row] - widths[row] : ends[row]].swapaxes(0, 1).copy() for row in rows]
        split = Split(as_object_array(lines), codes[rows])
        spec = ModelSpec.of(config, split.image_shape, alphabet)
        for _, metrics in run_chunks(config, *initial_state(config, spec, split), split):
            yield len(metrics.loss)

    return step_timer.time_steps(workload, start_training)
