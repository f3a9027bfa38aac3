"""The fastest way to 95% on SVHN, with five convolutions.

Each image is turned grey and standardised to a mean of 0 and a standard deviation of 1.

    digits-jax train --config=svhn_fast
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("mnist_fast")
    config.data.source = "svhn"
    config.preprocess.size = 32
    config.preprocess.centre = "own_mean"
    config.preprocess.standardise = True
    config.preprocess.test_shift = 1
    config.augment.rotation = 8.0
    config.augment.zoom = 0.1
    config.augment.shift = 0.06
    config.model.filters = (32, 64, 64, 96, 96)
    config.model.conv_padding = "SAME"
    config.model.pool_after = (1, 3, 5, 5)
    config.model.hidden_sizes = ()
    config.train.epochs = 3
    config.train.small_data_below = 50_000
    config.train.batch_size = 256
    config.train.label_smoothing = 0.1
    config.optimizer.learning_rate = 0.02
    config.optimizer.muon_scale = 0.2
    config.optimizer.momentum = 0.7
    return config
