"""The MNIST write-up's deeper CNN: 32 and 64 filters, then 1,024 units. Published: 98.0%.

digits-jax train --config=mnist_deep_cnn
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("mnist_cnn")
    config.model.filters = (32, 64)
    config.model.hidden_activation = "relu"
    return config
