"""A fast way to read whole house numbers from SVHN's photos.

It is also the recipe for a reader of your own pictures. On fewer than 10,000 of them it takes 800
steps. The first convolution drops its signs, so light on dark reads just as dark on light does.

digits-jax train --config=svhn_numbers_fast
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.task = "sequence"
    config.data.source = "svhn_numbers"
    config.data.validation_fraction = 0.03
    config.preprocess.grey = True
    config.preprocess.centre = "own_mean"
    config.preprocess.standardise = True
    config.augment.rotation = 8.0
    config.augment.zoom = 0.1
    config.augment.shear = 0.15
    config.augment.shift = 0.05
    config.model.name = "reader"
    config.model.filters = (32, 48, 64, 96, 96)
    config.model.kernel_size = 6
    config.model.stride = 2
    config.model.pool_after = (1, 3, 5)
    config.model.whiten_stem = True
    config.model.unsigned_stem = True
    config.model.batch_norm = True
    config.model.hidden_sizes = (128,)
    config.train.epochs = 11
    config.train.small_data_below = 10_000
    config.train.small_data_steps = 800
    config.train.batch_size = 128
    config.optimizer.name = "muon"
    config.optimizer.schedule = "linear"
    config.optimizer.learning_rate = 0.03
    config.optimizer.momentum = 0.8
    config.optimizer.beta2 = 0.95
    config.optimizer.weight_decay = 0.06
    return config
