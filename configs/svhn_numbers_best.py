"""The most accurate reader of SVHN's whole house numbers.

It is svhn_numbers_fast with higher lines, a larger network, stronger augmentation and more epochs.
It doesn't use SVHN's `extra` photos.

    digits-jax train --config=svhn_numbers_best
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("svhn_numbers_fast")
    config.data.picture_size = (48,)
    config.augment.rotation = 12.0
    config.augment.zoom = 0.18
    config.augment.shear = 0.25
    config.augment.shift = 0.07
    config.model.filters = (32, 48, 64, 128, 128)
    config.model.hidden_sizes = (192, 192)
    config.model.dropout = 0.1
    config.train.epochs = 50
    config.train.small_data_below = 10_000
    config.optimizer.learning_rate = 0.02
    config.optimizer.momentum = 0.85
    config.optimizer.weight_decay = 0.07
    return config
