"""Times a reader's training step at each width that its recipe pads batches to.

Every program is timed by this one function, on the same batches.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.harness.workload import Workload

# Takes the positions of a batch's lines and its padded width. It returns an iterator that trains a
# new network on that batch, and gives the number of steps that it has finished since its last item.
StartTraining = Callable[[np.ndarray, int], Iterator[int]]

MAX_STEPS = 1000  # No more than this many steps are asked for.
_WARM_UP_STEPS = 2  # At least this many compile and set things up, and are not timed.
MIN_TIMED_STEPS = 16  # At each width.


def time_steps(workload: Workload, start_training: StartTraining) -> dict[str, Any]:
    """Time a training step, with its padding, preprocessing, augmentation and optimizer.

    Args:
        workload: A reader's lines, and the batches of its whole run.
        start_training: The program to time.

    Returns:
        Under "by_width", each width's "share" of the run's steps and its mean "seconds". Under
        "steady", the seconds of the run's average step.
    """
    batches = workload.load_array("batches")
    batch_widths = workload.load_array("batch_widths")
    line_widths = workload.load_array("train_widths")
    by_width = {}
    for width in np.unique(batch_widths).tolist():
        candidates = batches[batch_widths == width]
        # The batch with the widest line needs all of this width, even when it is taken alone.
        rows = candidates[line_widths[candidates].max(axis=1).argmax()]
        by_width[str(width)] = {
            "share": len(candidates) / len(batches),
            "seconds": _time_one_width(start_training(rows, width)),
        }
    steady = sum(figures["share"] * figures["seconds"] for figures in by_width.values())
    return {"steady": steady, "by_width": by_width}


def _time_one_width(training: Iterator[int]) -> float:
    """Take steps until enough have been timed, and give their mean seconds."""
    _take_steps(training, _WARM_UP_STEPS)
    start = time.perf_counter()
    steps = _take_steps(training, MIN_TIMED_STEPS)
    return (time.perf_counter() - start) / steps


def _take_steps(training: Iterator[int], at_least: int) -> int:
    """Take some steps, and say how many they were."""
    steps = 0
    while steps < at_least:
        steps += next(training)
    return steps
