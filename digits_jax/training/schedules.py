"""Learning rate schedules: the learning rate at each step."""

from typing import NamedTuple

import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from digits_jax.training.settings import Hyperparameters

_PLATEAU_MIN_EPOCHS = 3
# This is 1e-4, less what rounding may take from a rate that was divided down to it.
_PLATEAU_MIN_RATE = 0.9999e-4


class Plateau(NamedTuple):
    """The state of the `plateau` schedule, which divides the rate by 10 when the loss rises.

    The rule is the SVHN write-up's. It compares whole epochs, and applies once three epochs have
    run and while the rate is at least 1e-4.

    Attributes:
        scale: What the full learning rate is multiplied by.
        epoch_loss: The sum of this epoch's losses so far.
        last_epoch_loss: The sum of the last epoch's losses.
    """

    scale: Array
    epoch_loss: Array
    last_epoch_loss: Array

    @classmethod
    def start(cls) -> "Plateau":
        """Give the state before the first step."""
        return cls(jnp.float32(1), jnp.float32(0), jnp.float32(jnp.inf))

    def record_loss(self, step: Array, loss: Array, hyperparameters: Hyperparameters) -> "Plateau":
        """Take one step's loss into account.

        Args:
            step: The step's number, from 0.
            loss: Its loss.
            hyperparameters: The run's learning rate and the length of its epochs.

        Returns:
            The state for the next step.
        """
        epochs_done, steps_into_epoch = jnp.divmod(step + 1, hyperparameters.steps_per_epoch)
        epoch_ends = steps_into_epoch == 0
        epoch_loss = self.epoch_loss + loss
        loss_rose = epoch_ends & (epoch_loss > self.last_epoch_loss)
        rate = self.scale * hyperparameters.learning_rate
        may_drop = (epochs_done >= _PLATEAU_MIN_EPOCHS) & (rate >= _PLATEAU_MIN_RATE)
        return Plateau(
            scale=jnp.where(loss_rose & may_drop, self.scale / 10, self.scale),
            epoch_loss=jnp.where(epoch_ends, 0, epoch_loss),
            last_epoch_loss=jnp.where(epoch_ends, epoch_loss, self.last_epoch_loss),
        )


def make_schedule(
    name: str, hyperparameters: Hyperparameters, plateau: Plateau, first_step: ArrayLike = 0
) -> optax.Schedule:
    """Build the schedule that `config.optimizer.schedule` names.

    `linear` and `cosine` fall from the full rate at the first step to 0 after the last. Optax's
    own need the number of steps as a constant, so every change of length would compile again.

    Args:
        name: One of constant, linear, cosine and plateau.
        hyperparameters: The run's full learning rate and its number of steps.
        plateau: The state of the `plateau` schedule.
        first_step: The run's step at which the optimizer began counting. An optimizer that is
            reset each epoch counts from 0 again, and the schedule must not start again with it.

    Returns:
        A function from the optimizer's count of steps to the learning rate.
    """

    def schedule(count: ArrayLike) -> Array:
        share_done = jnp.add(first_step, count) / hyperparameters.steps
        scales = {
            "constant": jnp.float32(1),
            "linear": 1 - share_done,
            "cosine": (1 + jnp.cos(jnp.pi * share_done)) / 2,
            "plateau": plateau.scale,
        }
        return scales[name] * hyperparameters.learning_rate

    return schedule
