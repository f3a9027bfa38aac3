"""A config's training fields, parted into those that compile again and those that don't."""

import math
from typing import NamedTuple

from jax.typing import ArrayLike
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError

MAX_STEPS = 10**9


class Method(NamedTuple):
    """Static: each changes the graph."""

    optimizer: str
    schedule: str
    reset_each_epoch: bool
    penalty: str | None

    @classmethod
    def of(cls, config: ConfigDict) -> "Method":
        optimizer, penalty = config.optimizer, config.penalty
        return cls(
            optimizer.name,
            optimizer.schedule,
            optimizer.reset_each_epoch,
            penalty.name if penalty.strength else None,
        )


class Extent(NamedTuple):
    batch_size: int
    steps_per_epoch: int
    steps: int

    @classmethod
    def of(cls, config: ConfigDict, examples: int) -> "Extent":
        batch_size = min(config.train.batch_size, examples)
        steps_per_epoch = config.train.steps_per_epoch or math.ceil(examples / batch_size)
        steps = config.train.epochs * steps_per_epoch
        if steps > MAX_STEPS:
            raise ConfigError(f"config.train.epochs asks for more than {MAX_STEPS:,} steps.")
        return cls(batch_size, steps_per_epoch, max(1, round(steps)))


class Hyperparameters(NamedTuple):
    """Traced: runs that differ only in these share one compiled program."""

    learning_rate: ArrayLike
    momentum: ArrayLike
    beta2: ArrayLike
    epsilon: ArrayLike
    penalty_strength: ArrayLike
    steps_per_epoch: ArrayLike
    steps: ArrayLike

    @classmethod
    def of(cls, config: ConfigDict, extent: Extent) -> "Hyperparameters":
        optimizer = config.optimizer
        return cls(
            float(optimizer.learning_rate),
            float(optimizer.momentum),
            float(optimizer.beta2),
            float(optimizer.epsilon),
            float(config.penalty.strength),
            extent.steps_per_epoch,
            extent.steps,
        )
