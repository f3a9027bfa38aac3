"""Nearest neighbours on SVHN's edge directions (HOG).

It is svhn_knn, but compares histograms of oriented gradients (HOG), which count the directions of
the edges in each part of an image.

    digits-jax train --config=svhn_knn_hog
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("svhn_knn")
    config.model.knn_features = "unsigned_hog"
    config.model.hog_orientations = 8
    config.model.hog_cells = 12
    config.model.hog_focus = 3.0
    config.model.k_search = tuple(range(1, 16))
    return config
