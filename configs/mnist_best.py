"""The most accurate MNIST model, with five convolutions.

It is mnist_fast with a larger network, augmentation and minutes of training.

    digits-jax train --config=mnist_best
"""

from ml_collections import ConfigDict

from digits_jax import load_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = load_config("mnist_fast")
    config.preprocess.test_shift = 1
    config.augment.rotation = 10.0
    config.augment.zoom = 0.1
    config.augment.shear = 0.1
    config.augment.shift = 0.05
    config.model.filters = (32, 64, 64, 128, 128)
    config.model.conv_padding = "SAME"
    config.model.pool_after = (1, 3, 5)
    config.model.hidden_sizes = ()
    config.train.epochs = 44
    config.train.small_data_below = 50_000
    config.train.small_data_steps = 1000
    config.train.batch_size = 256
    config.train.label_smoothing = 0.1
    config.optimizer.learning_rate = 0.02
    config.optimizer.muon_scale = 0.2
    config.optimizer.weight_decay = 0.05
    return config
