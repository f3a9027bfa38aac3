"""The fastest way to 99% on MNIST, with a small ConvNet.

It takes 188 steps with the Muon optimizer. On fewer than 50,000 images it takes 500 steps, with
augmentation.

    digits-jax train --config=mnist_fast
"""

from ml_collections import ConfigDict

from digits_jax import default_config


def get_config() -> ConfigDict:
    """Make this recipe's config. `digits-jax config` explains each field."""
    config = default_config()
    config.preprocess.grey = True
    config.preprocess.size = 28
    config.model.name = "convnet"
    config.model.filters = (32, 32)
    config.model.kernel_size = 6
    config.model.stride = 2
    config.model.conv_padding = "VALID"
    config.model.whiten_stem = True
    config.model.batch_norm = True
    config.model.hidden_sizes = (64,)
    config.train.epochs = 0.4
    config.train.small_data_below = 50_000
    config.train.small_data_steps = 500
    config.train.small_data_augment = True
    config.train.label_smoothing = 0.15
    config.optimizer.name = "muon"
    config.optimizer.schedule = "linear"
    config.optimizer.learning_rate = 0.04
    config.optimizer.muon_scale = 0.25
    config.optimizer.momentum = 0.8
    config.optimizer.beta2 = 0.95
    config.optimizer.weight_decay = 0.2
    return config
