"""The parts that every built-in network takes from `config.model`."""

from collections.abc import Callable

from flax import nnx
from jax import Array
from jax.nn import initializers
from ml_collections import ConfigDict


def make_kernel_init(config: ConfigDict) -> initializers.Initializer:
    return {
        "lecun_normal": initializers.lecun_normal(),
        "normal": initializers.normal(config.init_stddev),
        "truncated_normal": initializers.truncated_normal(config.init_stddev),
    }[config.init]


def make_norm(config: ConfigDict, features: int, rngs: nnx.Rngs) -> Callable[[Array], Array]:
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
    """Built last, so that a seed gives the same starting weights with dropout and without."""
    return nnx.Dropout(config.dropout, rngs=rngs if config.dropout else None)
