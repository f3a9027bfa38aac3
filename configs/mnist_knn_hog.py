"""Nearest neighbours on MNIST's edge directions (HOG).

It is mnist_knn, but compares histograms of oriented gradients (HOG), which count the directions of
the edges in each part of an image.

    digits-jax train --config=mnist_knn_hog
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("mnist_knn")
    config.model.knn_features = "hog"
    return config
