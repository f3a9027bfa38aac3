"""The SVHN write-up's MLP with BatchNorm. Published, on other images: about 81%.

digits-jax train --config=svhn_bn
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("svhn_mlp")
    config.model.batch_norm = True
    config.model.batch_norm_epsilon = 1e-6
    config.model.batch_norm_shift = 0.1
    config.train.epochs = 1000
    config.optimizer.learning_rate = 1.0
    config.penalty.name = "first_kernel_l2"
    config.penalty.strength = 1e-4
    return config
