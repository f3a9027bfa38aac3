"""The SVHN write-up's MLP, trained faster and better.

It has svhn_bn's layers and data, but standardises each image and uses the Muon optimizer.

    digits-jax train --config=svhn_mlp_fast
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.data.source = "svhn_grey"
    config.preprocess.centre = "own_mean"
    config.preprocess.standardise = True
    config.augment.polarity = 0.5
    config.model.hidden_sizes = (50, 20)
    config.model.batch_norm = True
    config.train.epochs = 25
    config.train.small_data_below = 20_000
    config.train.batch_size = 500
    config.train.label_smoothing = 0.2
    config.optimizer.name = "muon"
    config.optimizer.schedule = "linear"
    config.optimizer.learning_rate = 0.03
    config.optimizer.beta2 = 0.99
    config.optimizer.weight_decay = 0.5
    return config
