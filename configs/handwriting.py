"""The bundled model for photos and scans of handwriting.

It is a network like mnist_best's, trained on MNIST, USPS and scans of European handwriting. You
must supply the last two yourself, as docs/predict.md explains.

    digits-jax train --config=handwriting
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("mnist_best")
    config.data.source = "handwriting"
    config.preprocess.test_shift = 0
    config.augment.rotation = 12.0
    config.augment.zoom = 0.2
    config.augment.shear = 0.15
    config.model.filters = (32, 64, 96, 112, 112)
    config.model.pool_after = (1, 2, 5)
    config.train.epochs = 24
    return config
