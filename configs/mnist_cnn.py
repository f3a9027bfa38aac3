"""The MNIST write-up's CNN: 32 filters, then 1,024 units with no ReLU. Published: 96.5%.

digits-jax train --config=mnist_cnn
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("mnist_dnn")
    config.model.name = "cnn"
    config.model.stride = 2
    config.model.hidden_sizes = (1024,)
    config.model.hidden_activation = "none"
    return config
