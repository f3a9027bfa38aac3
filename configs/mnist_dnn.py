"""The MNIST write-up's dense network, with one hidden layer.

It has 784 inputs, 256 hidden units and 10 outputs. The write-up is an article that
docs/writeups.md describes. It calls this a DNN, and reports an accuracy of 95.7%.

    digits-jax train --config=mnist_dnn
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.data.source = "mnist_42k"
    config.data.stratify = False
    config.preprocess.pixel_range = (0.0, 255.0)
    config.model.init = "truncated_normal"
    config.model.init_stddev = 1e-4
    config.train.sampling = "with_replacement"
    config.train.epochs = 4  # With the next line, this makes 1,000 steps on any source.
    config.train.steps_per_epoch = 250
    config.optimizer.name = "tensorflow_adam"
    config.penalty.strength = 0.3
    return config
