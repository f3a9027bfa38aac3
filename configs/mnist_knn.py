"""Nearest neighbours on MNIST's pixels, with k chosen on a tenth of the training split.

digits-jax train --config=mnist_knn
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.model.name = "knn"
    config.model.k_search = tuple(range(1, 11))
    return config
