"""Training long enough when there are few images."""

import math

from ml_collections import ConfigDict

from digits_jax.config.config_dict import replaced
from digits_jax.training.settings import TrainingLength

_AUGMENTATION = {
    "augment.rotation": 12.0,
    "augment.zoom": 0.15,
    "augment.shear": 0.15,
    "augment.shift": 0.07,
}
_EPOCHS = 5


def for_data_size(config: ConfigDict, images: int) -> ConfigDict:
    """The config that a network is really trained with, on a training split of `images` images.

    A fast recipe counts its length in passes over a large data set. The same passes over a small
    one are only a few steps, so `train.small_data_steps` takes their place.
    """
    train = config.train
    if (
        images >= train.small_data_below
        or TrainingLength.of(config, images).steps >= train.small_data_steps
    ):
        return config
    # A pass may be one step, and scoring the held-out split after each would take most of the time.
    steps_per_epoch = math.ceil(train.small_data_steps / _EPOCHS)
    fields: dict[str, float] = {
        "train.steps_per_epoch": steps_per_epoch,
        "train.epochs": train.small_data_steps / steps_per_epoch,
    }
    if train.small_data_augment and not any(v for k, v in config.augment.items() if k != "name"):
        fields |= _AUGMENTATION
    return replaced(config, fields)
