"""The SVHN write-up's MLP, without batch normalisation.

It has 1,024 inputs, hidden layers of 50 and 20 units, and 10 outputs. The write-up is an article
that docs/writeups.md describes. It reports a training loss of 0.51.

    digits-jax train --config=svhn_mlp
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.data.source = "svhn_grey"
    config.preprocess.centre = "training_mean"  # Without centring, training stalls.
    config.model.hidden_sizes = (50, 20)
    config.model.init = "normal"
    config.train.epochs = 200
    config.train.batch_size = 1000
    config.train.sampling = "shuffle_once"
    config.optimizer.name = "dampened_sgd"
    config.optimizer.learning_rate = 2.0
    config.optimizer.schedule = "plateau"
    config.optimizer.momentum = 0.5
    config.optimizer.reset_each_epoch = True
    return config
