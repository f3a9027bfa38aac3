"""The bundled model for photos of house numbers.

It is svhn_best with fewer weights. It keeps a validation split, on which its confidence is
calibrated: adjusted to match how often it is right.

    digits-jax train --config=street
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("svhn_best")
    config.data.validation_fraction = 0.05
    config.preprocess.test_shift = 0
    config.model.filters = (32, 64, 64, 96, 112, 112)
    config.train.epochs = 30
    return config
