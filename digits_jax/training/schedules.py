"""The learning rate at each step."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from digits_jax.training.settings import Hyperparameters

_PLATEAU_PATIENCE = 3
_PLATEAU_FLOOR = 0.9999e-4  # 1e-4, less what rounding may take from a rate divided down to it.


class Plateau(NamedTuple):
    """The SVHN write-up's rule: divide the rate by 10 after an epoch whose loss rose.

    It applies once three epochs have run, and while the rate is at least 1e-4.
    """

    scale: Array
    epoch_loss: Array  # Summed, so far.
    last_epoch_loss: Array

    @classmethod
    def start(cls) -> "Plateau":
        return cls(jnp.float32(1), jnp.float32(0), jnp.float32(jnp.inf))

    def after(self, step: Array, loss: Array, hyper: Hyperparameters) -> "Plateau":
        epochs, into_epoch = jnp.divmod(step + 1, hyper.steps_per_epoch)
        epoch_ends, epoch_loss = into_epoch == 0, self.epoch_loss + loss
        rose = epoch_ends & (epoch_loss > self.last_epoch_loss)
        may_drop = (epochs >= _PLATEAU_PATIENCE) & (
            self.scale * hyper.learning_rate >= _PLATEAU_FLOOR
        )
        return Plateau(
            jnp.where(rose & may_drop, self.scale / 10, self.scale),
            jnp.where(epoch_ends, 0, epoch_loss),
            jnp.where(epoch_ends, epoch_loss, self.last_epoch_loss),
        )


def learning_rate(schedule: str, step: Array, plateau: Plateau, hyper: Hyperparameters) -> Array:
    """`linear` and `cosine` fall from the full rate at the first step to 0 after the last."""
    done = step / hyper.steps
    scales = {
        "constant": jnp.float32(1),
        "linear": 1 - done,
        "cosine": (1 + jnp.cos(jnp.pi * done)) / 2,
        "plateau": plateau.scale,
    }
    return scales[schedule] * hyper.learning_rate
