"""The SVHN write-up's KNN, on gradient histograms in place of pixels.

digits-jax train --config=svhn_knn_hog
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("svhn_knn")
    config.model.knn_features = "unsigned_hog"
    config.model.hog_orientations = 8
    config.model.hog_cells = 12
    config.model.hog_focus = 3.0
    config.model.k_search = tuple(range(1, 16))
    return config
