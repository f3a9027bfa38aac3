"""Times a reader's training step at each width that its recipe pads batches to.

Every program is timed by this one function, on the same batches.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.harness.workload import Workload

# Takes the positions of a batch's lines and its padded width. It returns an iterator that trains a
# new network on that batch, and finishes one step for each item that is asked for.
StartTraining = Callable[[np.ndarray, int], Iterator[Any]]

MAX_STEPS = 1000  # No more than this many steps are asked for.
_WARM_UP_STEPS = 2  # These compile and set things up, and are not timed.
_MIN_TIMED_STEPS = 5
_MIN_SECONDS = 0.3  # At each width.


def time_steps(workload: Workload, start_training: StartTraining) -> dict[str, Any]:
    """Time a training step, with its padding, preprocessing, augmentation and optimizer.

    Args:
        workload: A reader's lines, and the batches of its whole run.
        start_training: The program to time.

    Returns:
        Under "by_width", each width's "share" of the run's steps and its median "seconds". Under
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


def _time_one_width(steps: Iterator[Any]) -> float:
    """Take steps until enough have been timed, and give their median seconds."""
    for _ in range(_WARM_UP_STEPS):
        next(steps)
    seconds = []
    last_end = time.perf_counter()
    for _ in steps:
        end = time.perf_counter()
        seconds.append(end - last_end)
        last_end = end
        if len(seconds) >= _MIN_TIMED_STEPS and sum(seconds) >= _MIN_SECONDS:
            break
    return statistics.median(seconds)
