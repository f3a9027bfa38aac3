"""The SVHN write-up's KNN on grey pixels. Published, on other images: 53.19%.

digits-jax train --config=svhn_knn
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.source = "svhn_grey"
    config.model.name = "knn"
    config.model.k = 28
    return config
