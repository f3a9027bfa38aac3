"""The functions that fitting calls as it goes. Through them a run is logged, saved and resumed."""

from collections.abc import Callable
from typing import Any, NamedTuple

from digits_jax.training.state import Checkpoint


class Callbacks(NamedTuple):
    """What the caller of `fit` wants to be told. By default nothing is kept.

    Attributes:
        log: Is given a row of metrics for each epoch, or for each k that a KNN tries.
        resume: Is given a network's starting point, and returns the point to continue from.
        after_chunk: Is called every few steps, and may save a checkpoint. Making one takes time,
            so it is given a function that makes it.
    """

    log: Callable[[dict[str, Any]], None] = lambda row: None
    resume: Callable[[Checkpoint], Checkpoint] = lambda start: start
    after_chunk: Callable[[Callable[[], Checkpoint]], None] = lambda make_checkpoint: None
