"""Nearest neighbours (KNN) on MNIST's pixels.

The number of neighbours, k, is chosen on a tenth of the training split.

    digits-jax train --config=mnist_knn
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.model.name = "knn"
    config.model.k_search = tuple(range(1, 11))
    return config
