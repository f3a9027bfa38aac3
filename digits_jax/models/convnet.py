"""The record recipes' network: a stem, 3 x 3 convolutions, and an MLP."""

import math
from itertools import pairwise

import jax.numpy as jnp
from flax import nnx
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError
from digits_jax.models.layers import max_pool
from digits_jax.models.networks import MLP, Images, Logits
from digits_jax.models.parts import make_dropout, make_kernel_init, make_norm
from digits_jax.ops.convolution import convolve
from digits_jax.ops.whitening import whitened

_WHITENING_SAMPLE = 256  # Images. Their patches are plenty for so small a covariance.


class Block(nnx.Module):
    """Convolution, pooling, BatchNorm or else a bias, and ReLU. Pooling first shrinks the rest."""

    def __init__(
        self, config: ConfigDict, number: int, channels: int, filters: int, rngs: nnx.Rngs
    ) -> None:
        self.size: int = config.kernel_size if number == 1 else 3
        stride = config.stride if number == 1 else 1
        self.strides, self.padding = (stride, stride), config.conv_padding
        self.pools = config.pool_after.count(number)
        shape = (self.size, self.size, channels, filters)
        self.kernel = nnx.Param(make_kernel_init(config)(rngs.params(), shape))
        self.norm = make_norm(config, filters, rngs)
        self.bias = None if config.batch_norm else nnx.Param(jnp.zeros((filters,)))

    def side_after(self, side: int) -> int:
        lost = self.size - 1 if self.padding == "VALID" else 0
        return math.ceil((side - lost) / (self.strides[0] * 2**self.pools))

    def __call__(self, x: Images) -> Images:
        x = convolve(x, self.kernel[...], self.strides, self.padding)
        for _ in range(self.pools):
            x = max_pool(x, padding="SAME")
        return nnx.relu(self.norm(x) if self.bias is None else x + self.bias[None, None, None])


class ConvNet(nnx.Module):
    eval_batch_size = 128

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        if (needed := max(config.pool_after, default=1)) > len(config.filters):
            raise ConfigError(
                f"config.model.filters lists {len(config.filters)} convolutions, but the stem and"
                f" config.model.pool_after need {needed}."
            )
        *sides, channels = image_shape
        self.blocks = nnx.List(
            Block(config, number, *widths, rngs)
            for number, widths in enumerate(pairwise((channels, *config.filters)), 1)
        )
        for block in self.blocks:
            sides = [block.side_after(side) for side in sides]
        if min(sides) < 1:
            raise ConfigError(
                f"Images of {image_shape[0]} x {image_shape[1]} are too small for these unpadded"
                " convolutions. Set config.preprocess.size, or config.model.conv_padding=SAME."
            )
        head = ConfigDict({**config, "dropout": 0.0})
        self.head = MLP(head, (*sides, config.filters[-1]), classes, rngs=rngs)
        self.dropout = make_dropout(config, rngs)

    def whiten_stem(self, images: Images) -> None:
        stem, sample = self.blocks[0], images[:: math.ceil(len(images) / _WHITENING_SAMPLE)]
        stem.kernel[...] = whitened(stem.kernel[...], sample, stem.strides, stem.padding)

    def __call__(self, x: Images) -> Logits:
        for block in self.blocks:
            x = block(x)
        return self.head(self.dropout(x))
