"""The MNIST write-up's deeper CNN, with two convolutions.

They have 32 and 64 filters, and a dense layer of 1,024 units follows. The write-up is an article
that docs/writeups.md describes. It reports an accuracy of 98.0%.

    digits-jax train --config=mnist_deep_cnn
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("mnist_cnn")
    config.model.filters = (32, 64)
    config.model.hidden_activation = "relu"
    return config
