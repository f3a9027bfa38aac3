"""The parts that all built-in networks make from `config.model`.

- An initialiser draws the random starting values of a layer's weights, which Flax calls its kernel.
- BatchNorm rescales each feature by its mean and spread over the batch, which steadies training.
- Dropout sets random features to zero during training, so that a network can't rely on only a few.
"""

from collections.abc import Callable

from flax import nnx
from jax import Array
from jax.nn import initializers
from ml_collections import ConfigDict


def make_kernel_init(config: ConfigDict) -> initializers.Initializer:
    """Make the initialiser that `config.init` names.

    Args:
        config: The `model` section of a config.

    Returns:
        A function that takes a random key and a shape, and draws a kernel of that shape.
    """
    choices = {
        "lecun_normal": initializers.lecun_normal(),
        "normal": initializers.normal(config.init_stddev),
        "truncated_normal": initializers.truncated_normal(config.init_stddev),
    }
    return choices[config.init]


def make_norm(config: ConfigDict, features: int, rngs: nnx.Rngs) -> Callable[[Array], Array]:
    """Make a BatchNorm layer, if `config.batch_norm` asks for one.

    Args:
        config: The `model` section of a config.
        features: The size of the last axis of the layer's inputs.
        rngs: The source of random keys.

    Returns:
        The layer, or else a function that returns its input unchanged.
    """
    if not config.batch_norm:
        return nnx.identity
    return nnx.BatchNorm(
        features,
        momentum=config.batch_norm_momentum,
        epsilon=config.batch_norm_epsilon,
        bias_init=initializers.constant(config.batch_norm_shift),
        rngs=rngs,
    )


def make_dropout(config: ConfigDict, rngs: nnx.Rngs) -> nnx.Dropout:
    """Make a dropout layer.

    Call this after making the layers that have weights. It may take a key from `rngs`, and a seed
    should give the same starting weights with dropout as without.

    Args:
        config: The `model` section of a config.
        rngs: The source of random keys.

    Returns:
        A layer that drops the share `config.dropout` of its inputs, which may be none.
    """
    return nnx.Dropout(config.dropout, rngs=rngs if config.dropout else None)
