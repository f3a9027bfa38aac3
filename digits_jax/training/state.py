"""What changes as a network trains, and what is measured at each step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import optax
from flax import nnx
from jax import Array

from digits_jax.training.schedules import Plateau


class TrainState(NamedTuple):
    """Everything that a step changes. Checkpoints hold the names of these fields.

    Attributes:
        step: The number of steps done.
        params: The weights, which the optimizer updates.
        model_state: The model's other arrays, such as BatchNorm's statistics and dropout's key.
        optimizer_state: The optimizer's own arrays, such as its momentum.
        plateau: The state of the `plateau` schedule. It is kept whichever schedule is in use.
    """

    step: Array
    params: nnx.State
    model_state: nnx.State
    optimizer_state: optax.OptState
    plateau: Plateau


class StepMetrics(NamedTuple):
    """What is measured on a batch, before the update. Each field may also list many steps.

    Attributes:
        loss: The loss, including any penalty on the weights.
        accuracy: The share of the batch that was right.
        learning_rate: The learning rate.
    """

    loss: Array | np.ndarray
    accuracy: Array | np.ndarray
    learning_rate: Array | np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["StepMetrics"]) -> "StepMetrics":
        """Join the metrics of several runs of steps.

        Args:
            parts: The metrics, in order. There may be none.

        Returns:
            The metrics of all their steps.
        """
        no_steps = np.zeros((len(cls._fields), 0), np.float32)
        return cls(*np.concatenate([no_steps, *parts], axis=1))

    def select(self, steps: slice) -> "StepMetrics":
        """Take some of the steps.

        Args:
            steps: Which ones.

        Returns:
            Their metrics.
        """
        return StepMetrics(*(values[steps] for values in self))


class Checkpoint(NamedTuple):
    """All that is needed to continue a run.

    Attributes:
        state: The state after the last step.
        history: The metrics of every step so far.
    """

    state: TrainState
    history: StepMetrics
