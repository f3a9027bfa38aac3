"""The SVHN write-up's MLP, with batch normalisation.

The write-up is an article that docs/writeups.md describes. It reports an accuracy of about 81%, on
a different subset of SVHN.

    digits-jax train --config=svhn_bn
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("svhn_mlp")
    config.model.batch_norm = True
    config.model.batch_norm_epsilon = 1e-6
    config.model.batch_norm_shift = 0.1
    config.train.epochs = 1000
    config.optimizer.learning_rate = 1.0
    config.penalty.name = "first_kernel_l2"
    config.penalty.strength = 1e-4
    return config
