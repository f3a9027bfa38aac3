"""Nearest neighbours on MNIST's gradient histograms, with k chosen on validation data.

digits-jax train --config=mnist_knn_hog
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("mnist_knn")
    config.model.knn_features = "hog"
    return config
