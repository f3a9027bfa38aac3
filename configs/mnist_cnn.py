"""The MNIST write-up's CNN, with one convolution.

It has 32 filters, and then a dense layer of 1,024 units with no ReLU. The write-up is an article
that docs/writeups.md describes. It reports an accuracy of 96.5%.

    digits-jax train --config=mnist_cnn
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("mnist_dnn")
    config.model.name = "cnn"
    config.model.stride = 2
    config.model.hidden_sizes = (1024,)
    config.model.hidden_activation = "none"
    return config
