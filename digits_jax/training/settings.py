"""A config's training fields, parted into those that compile again and those that don't."""

import math
from typing import NamedTuple

from jax.typing import ArrayLike
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError

MAX_STEPS = 10**9


class StaticConfig(NamedTuple):
    """Static: each changes the graph."""

    optimizer: str
    schedule: str
    reset_each_epoch: bool
    penalty: str | None
    augmentations: frozenset[str]

    @classmethod
    def of(cls, config: ConfigDict) -> "StaticConfig":
        optimizer, penalty = config.optimizer, config.penalty
        return cls(
            optimizer.name,
            optimizer.schedule,
            optimizer.reset_each_epoch,
            penalty.name if penalty.strength else None,
            frozenset(
                name for name, strength in config.augment.items() if strength and name != "name"
            ),
        )


class TrainingLength(NamedTuple):
    batch_size: int
    steps_per_epoch: int
    steps: int

    @classmethod
    def of(cls, config: ConfigDict, examples: int) -> "TrainingLength":
        batch_size = min(config.train.batch_size, examples)
        steps_per_epoch = config.train.steps_per_epoch or math.ceil(examples / batch_size)
        steps = config.train.epochs * steps_per_epoch
        if steps > MAX_STEPS:
            raise ConfigError(f"config.train.epochs asks for more than {MAX_STEPS:,} steps.")
        return cls(batch_size, steps_per_epoch, max(1, round(steps)))


class Hyperparameters(NamedTuple):
    """Traced: runs that differ only in these share one compiled program."""

    learning_rate: ArrayLike
    weight_decay: ArrayLike
    muon_scale: ArrayLike
    momentum: ArrayLike
    beta2: ArrayLike
    epsilon: ArrayLike
    penalty_strength: ArrayLike
    label_smoothing: ArrayLike
    augment: dict[str, ArrayLike]
    seed: ArrayLike
    steps_per_epoch: ArrayLike
    steps: ArrayLike

    @classmethod
    def of(cls, config: ConfigDict, length: TrainingLength) -> "Hyperparameters":
        return cls(
            **{name: float(v) for name, v in config.optimizer.items() if name in cls._fields},
            penalty_strength=float(config.penalty.strength),
            label_smoothing=float(config.train.label_smoothing),
            augment={
                name: float(strength) for name, strength in config.augment.items() if name != "name"
            },
            seed=config.seed,
            steps_per_epoch=length.steps_per_epoch,
            steps=length.steps,
        )
