"""How long a network trains, and training for longer when there are few images."""

import math
from typing import NamedTuple

from ml_collections import ConfigDict

from digits_jax.config.config_dict import replace_fields
from digits_jax.errors import ConfigError
from digits_jax.training.augmentation import distortions_in_use

_MAX_STEPS = 10**9
_SMALL_DATA_EPOCHS = 5
_SMALL_DATA_AUGMENTATION = {
    "augment.rotation": 12.0,
    "augment.zoom": 0.15,
    "augment.shear": 0.15,
    "augment.shift": 0.07,
}


class TrainingLength(NamedTuple):
    """A run's length, in steps.

    Attributes:
        batch_size: The number of images in a step.
        steps_per_epoch: The number of steps between two rows of the log.
        steps: The number of steps in all.
    """

    batch_size: int
    steps_per_epoch: int
    steps: int

    @classmethod
    def of(cls, config: ConfigDict, examples: int) -> "TrainingLength":
        """Work out the length that a config asks for.

        Args:
            config: The whole config.
            examples: The number of training images.

        Returns:
            The length.

        Raises:
            ConfigError: It would be more than a billion steps.
        """
        batch_size = min(config.train.batch_size, examples)
        steps_per_epoch = config.train.steps_per_epoch or math.ceil(examples / batch_size)
        steps = config.train.epochs * steps_per_epoch
        if steps > _MAX_STEPS:
            raise ConfigError(f"config.train.epochs asks for more than {_MAX_STEPS:,} steps.")
        return cls(batch_size, steps_per_epoch, max(1, round(steps)))

    def count_left_in_epoch(self, step: int) -> int:
        """Count the steps until an epoch ends, or the run does.

        Args:
            step: The number of steps that are already done.

        Returns:
            The number of steps until the next row of the log.
        """
        return min(self.steps_per_epoch - step % self.steps_per_epoch, self.steps - step)


def adapt_to_small_data(config: ConfigDict, examples: int) -> ConfigDict:
    """Lengthen a run that would be too short because there are few images.

    A fast recipe counts its length in passes over a large data set. The same passes over a small
    one are only a few steps, so `train.small_data_steps` takes their place.

    Args:
        config: The whole config.
        examples: The number of training images.

    Returns:
        The config that the network is really trained with. It is `config` itself if that needs no
        change.
    """
    least_steps = config.train.small_data_steps
    if examples >= config.train.small_data_below:
        return config
    if TrainingLength.of(config, examples).steps >= least_steps:
        return config
    # A pass may be one step, and scoring the held-out split after each would take most of the time.
    steps_per_epoch = math.ceil(least_steps / _SMALL_DATA_EPOCHS)
    fields: dict[str, float] = {
        "train.steps_per_epoch": steps_per_epoch,
        "train.epochs": least_steps / steps_per_epoch,
    }
    is_augmented = distortions_in_use(config.augment) or config.augment.name != "none"
    if config.train.small_data_augment and not is_augmented:
        fields |= _SMALL_DATA_AUGMENTATION
    return replace_fields(config, fields)
