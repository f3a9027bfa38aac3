"""The write-ups' networks: an MLP, and a CNN that ends in one."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import cast

from flax import nnx
from jax.nn import initializers
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from digits_jax.models.layers import Conv, Linear, max_pool
from digits_jax.ops.convolution import convolve
from digits_jax.ops.halves import in_halves

Images = Float[Array, "batch height width channels"]
Logits = Float[Array, "batch classes"]


class MLP(nnx.Module):
    eval_batch_size = 1024  # Its activations are small.

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        sizes = (math.prod(image_shape), *config.hidden_sizes)
        init = _kernel_init(config)
        self.hidden = nnx.List(
            Linear(*pair, kernel_init=init, rngs=rngs) for pair in pairwise(sizes)
        )
        self.norms = nnx.List(_norm(config, size, rngs) for size in sizes[1:])
        self.activation = nnx.relu if config.hidden_activation == "relu" else nnx.identity
        self.output = Linear(sizes[-1], classes, kernel_init=init, rngs=rngs)
        self.dropout = _dropout(config, rngs)

    def __call__(self, images: Images) -> Logits:
        x = images.reshape(len(images), -1)
        for linear, norm in zip(self.hidden, self.norms, strict=True):
            x = self.dropout(self.activation(norm(linear(x))))
        return self.output(x)


class CNN(nnx.Module):
    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        *size, channels = image_shape
        widths = (channels, *config.filters)
        window, init = (config.kernel_size, config.kernel_size), _kernel_init(config)
        self.convolutions = nnx.List(
            Conv(*pair, window, config.stride, kernel_init=init, rngs=rngs)
            for pair in pairwise(widths)
        )
        self.norms = nnx.List(_norm(config, width, rngs) for width in config.filters)
        self.batch_norm, self.strides = config.batch_norm, (config.stride, config.stride)
        shrink = (2 * config.stride) ** len(config.filters)
        features = (*(math.ceil(side / shrink) for side in size), widths[-1])
        self.head = MLP(ConfigDict({**config, "dropout": 0.0}), features, classes, rngs=rngs)
        self.dropout = _dropout(config, rngs)

    def __call__(self, images: Images) -> Logits:
        features = self._normed(images) if self.batch_norm else in_halves(self._unnormed, images)
        return self.head(self.dropout(features))

    def _normed(self, x: Images) -> Images:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = nnx.relu(max_pool(norm(convolution(x)), padding="SAME"))
        return x

    def _unnormed(self, x: Images) -> Images:
        for convolution in self.convolutions:
            kernel, bias = convolution.kernel[...], cast(nnx.Param, convolution.bias)[...]
            x = max_pool(convolve(x, kernel, self.strides), padding="SAME")
            # A bias commutes with the maximum, and after it has a quarter of the work.
            x = nnx.relu(x + bias.reshape(1, 1, 1, -1))
        return x


def _kernel_init(config: ConfigDict) -> initializers.Initializer:
    return {
        "lecun_normal": initializers.lecun_normal(),
        "normal": initializers.normal(config.init_stddev),
        "truncated_normal": initializers.truncated_normal(config.init_stddev),
    }[config.init]


def _norm(config: ConfigDict, features: int, rngs: nnx.Rngs) -> Callable[[Array], Array]:
    if not config.batch_norm:
        return nnx.identity
    return nnx.BatchNorm(
        features,
        momentum=config.batch_norm_momentum,
        epsilon=config.batch_norm_epsilon,
        bias_init=initializers.constant(config.batch_norm_shift),
        rngs=rngs,
    )


def _dropout(config: ConfigDict, rngs: nnx.Rngs) -> nnx.Dropout:
    """Built last, so that a seed gives the same starting weights with dropout and without."""
    return nnx.Dropout(config.dropout, rngs=rngs if config.dropout else None)
