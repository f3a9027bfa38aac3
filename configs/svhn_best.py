"""The most accurate SVHN model, with six convolutions.

It is svhn_fast with a larger network and longer training. It doesn't use SVHN's `extra` images.

    digits-jax train --config=svhn_best
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("svhn_fast")
    config.augment.rotation = 12.0
    config.augment.zoom = 0.15
    config.augment.shear = 0.2
    config.augment.shift = 0.08
    config.augment.polarity = 0.5
    config.model.filters = (48, 64, 128, 128, 192, 192)
    config.model.pool_after = (1, 4, 6, 6)
    config.train.epochs = 40
    config.train.small_data_below = 50_000
    config.train.small_data_steps = 1000
    config.optimizer.momentum = 0.85
    config.optimizer.weight_decay = 0.05
    return config
