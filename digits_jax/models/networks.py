"""The write-ups' networks: an MLP, and a CNN that ends in one."""

import math
from itertools import pairwise
from typing import cast

from flax import nnx
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from digits_jax.models.layers import Conv, Linear, max_pool
from digits_jax.models.parts import make_dropout, make_kernel_init, make_norm
from digits_jax.ops.convolution import convolve

Images = Float[Array, "batch height width channels"]
Logits = Float[Array, "batch classes"]


class MLP(nnx.Module):
    eval_batch_size = 1024  # Its activations are small.

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        sizes = (math.prod(image_shape), *config.hidden_sizes)
        init = make_kernel_init(config)
        self.hidden = nnx.List(
            Linear(*pair, kernel_init=init, rngs=rngs) for pair in pairwise(sizes)
        )
        self.norms = nnx.List(make_norm(config, size, rngs) for size in sizes[1:])
        self.activation = nnx.relu if config.hidden_activation == "relu" else nnx.identity
        self.output = Linear(sizes[-1], classes, kernel_init=init, rngs=rngs)
        self.dropout = make_dropout(config, rngs)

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
        window, init = (config.kernel_size, config.kernel_size), make_kernel_init(config)
        self.convolutions = nnx.List(
            Conv(*pair, window, config.stride, kernel_init=init, rngs=rngs)
            for pair in pairwise(widths)
        )
        self.norms = nnx.List(make_norm(config, width, rngs) for width in config.filters)
        self.batch_norm, self.strides = config.batch_norm, (config.stride, config.stride)
        shrink = (2 * config.stride) ** len(config.filters)
        features = (*(math.ceil(side / shrink) for side in size), widths[-1])
        self.head = MLP(ConfigDict({**config, "dropout": 0.0}), features, classes, rngs=rngs)
        self.dropout = make_dropout(config, rngs)

    def __call__(self, x: Images) -> Logits:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            if self.batch_norm:
                x = max_pool(norm(convolution(x)), padding="SAME")
            else:  # A bias commutes with the maximum, and after it has a quarter of the work.
                kernel, bias = convolution.kernel[...], cast(nnx.Param, convolution.bias)[...]
                x = max_pool(convolve(x, kernel, self.strides), padding="SAME")
                x += bias.reshape(1, 1, 1, -1)
            x = nnx.relu(x)
        return self.head(self.dropout(x))
