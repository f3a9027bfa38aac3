"""What fitting tells its caller as it goes, and how it is picked up again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from digits_jax.training.train_step import StepMetrics, TrainState


class Checkpoint(NamedTuple):
    state: TrainState
    history: StepMetrics  # Of every step so far.


class Callbacks(NamedTuple):
    """The default keeps nothing."""

    # A row for each epoch, or for each k that was tried.
    record: Callable[[dict[str, Any]], None] = lambda row: None
    # From a network's start to where an earlier attempt got to.
    resume: Callable[[Checkpoint], Checkpoint] = lambda start: start
    # Offered between chunks. The snapshot is made only if it is asked for.
    keep: Callable[[Callable[[], Checkpoint]], None] = lambda snapshot: None
