"""The SVHN write-up's nearest neighbours, on grey pixels.

The write-up is an article that docs/writeups.md describes. It reports an accuracy of 53.19%, on a
different subset of SVHN.

    digits-jax train --config=svhn_knn
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.data.source = "svhn_grey"
    config.model.name = "knn"
    config.model.k = 28
    return config
