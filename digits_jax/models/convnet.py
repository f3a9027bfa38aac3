"""The convolutional network of the fastest and the most accurate recipes.

It is a chain of blocks, each with one convolution, and then an MLP. The first block is called the
stem. Its kernel size and stride come from the config, so it can shrink the image at once, and its
weights can start from the training images instead of from random numbers. Every later block has a
3 x 3 kernel and a stride of 1. Unlike in cnn.py, the config chooses which blocks pool.
"""

import math
from itertools import pairwise

import jax.numpy as jnp
from flax import nnx
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError
from digits_jax.models.layers import max_pool
from digits_jax.models.mlp import make_head
from digits_jax.models.parts import make_dropout, make_kernel_init, make_norm
from digits_jax.models.shapes import Images, Logits
from digits_jax.ops.convolution import convolve
from digits_jax.ops.sampling import sample_evenly
from digits_jax.ops.whitening import make_whitening_kernel

_KERNEL_SIZE_AFTER_STEM = 3
# A patch has few values, and each image has many patches. So this many images are plenty.
_WHITENING_SAMPLE_SIZE = 256


class Block(nnx.Module):
    """A convolution, then any max pooling, then BatchNorm or a bias, then ReLU.

    Pooling comes early so that the steps after it have fewer values to work on.

    Attributes:
        kernel: The convolution's weights, of shape (kernel_size, kernel_size, channels, filters).
        kernel_size: The kernel's height and width.
        strides: How many pixels the kernel moves at each step, down and across.
        padding: "SAME" to add a border of zeros around the image, or "VALID" to add none.
        is_unsigned: Whether the convolution's outputs are replaced by their absolute values.
        pool_windows: The height and width of each pooling's window.
        norm: The BatchNorm layer, if the config asks for one.
        bias: One number for each filter, or None with BatchNorm, which has a bias of its own.
    """

    def __init__(
        self,
        config: ConfigDict,
        number: int,
        channels: int,
        filters: int,
        rngs: nnx.Rngs,
        pool_windows: tuple[tuple[int, int], ...] | None = None,
    ) -> None:
        """Build the block, with random weights.

        Args:
            config: The `model` section of a config.
            number: The block's place in the network, counted from 1.
            channels: The number of channels that go in.
            filters: The number of channels that come out.
            rngs: The source of random keys.
            pool_windows: The windows of the poolings that `config.pool_after` lists for this block.
                Each halves the height. By default they are 2 x 2.
        """
        is_stem = number == 1
        self.kernel_size: int = config.kernel_size if is_stem else _KERNEL_SIZE_AFTER_STEM
        stride = config.stride if is_stem else 1
        self.strides = (stride, stride)
        self.padding = config.conv_padding
        self.is_unsigned: bool = is_stem and config.unsigned_stem
        self.pool_windows = pool_windows or ((2, 2),) * config.pool_after.count(number)

        shape = (self.kernel_size, self.kernel_size, channels, filters)
        kernel_init = make_kernel_init(config)
        self.kernel = nnx.Param(kernel_init(rngs.params(), shape))
        self.norm = make_norm(config, filters, rngs)
        self.bias = None if config.batch_norm else nnx.Param(jnp.zeros((filters,)))

    def compute_output_size(self, size: int) -> int:
        """Work out the height or width of the block's output.

        Args:
            size: The height or width of its input.

        Returns:
            The output's size along the same axis. It is below 1 if the input is too small.
        """
        lost_at_edges = self.kernel_size - 1 if self.padding == "VALID" else 0
        shrinkage = self.strides[0] * 2 ** len(self.pool_windows)
        return math.ceil((size - lost_at_edges) / shrinkage)

    def whiten(self, images: Images) -> None:
        """Set the convolution's weights so that its outputs are uncorrelated.

        This is called whitening, and it makes training faster. ops/whitening.py explains it.

        Args:
            images: Preprocessed training images, of which an evenly spaced sample is used.
        """
        sample = sample_evenly(images, _WHITENING_SAMPLE_SIZE)
        self.kernel[...] = make_whitening_kernel(
            self.kernel[...], sample, self.strides, self.padding, both_signs=not self.is_unsigned
        )

    def __call__(self, x: Images) -> Images:
        """Apply the block.

        Args:
            x: An array of shape (batch, height, width, channels).

        Returns:
            An array of shape (batch, out_height, out_width, filters).
        """
        x = convolve(x, self.kernel[...], self.strides, self.padding)
        if self.is_unsigned:
            x = abs(x)
        for window in self.pool_windows:
            x = max_pool(x, window, padding="SAME")
        x = self.norm(x) if self.bias is None else x + self.bias[None, None, None]
        return nnx.relu(x)


class ConvNet(nnx.Module):
    """A chain of blocks and an MLP, chosen by `config.model.name = "convnet"`.

    Attributes:
        blocks: One block for each of `config.filters`.
        dropout: The dropout between the last block and the head.
        head: The MLP that gives the logits.
        eval_batch_size: How many images are evaluated at once.
    """

    eval_batch_size = 128

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        """Build the network, with random weights.

        Args:
            config: The `model` section of a config.
            image_shape: The height, width and channels of one input.
            classes: The number of classes to tell apart.
            rngs: The source of random keys.

        Raises:
            ConfigError: The config has too few convolutions, or the images are too small for them.
        """
        blocks_needed = max(config.pool_after, default=1)
        if blocks_needed > len(config.filters):
            raise ConfigError(
                f"config.model.filters lists {len(config.filters)} convolutions, but the stem and"
                f" config.model.pool_after need {blocks_needed}."
            )
        height, width, image_channels = image_shape
        channels = (image_channels, *config.filters)
        self.blocks = nnx.List(
            Block(config, number, inputs, outputs, rngs)
            for number, (inputs, outputs) in enumerate(pairwise(channels), start=1)
        )

        for block in self.blocks:
            height = block.compute_output_size(height)
            width = block.compute_output_size(width)
        if min(height, width) < 1:
            raise ConfigError(
                f"Images of {image_shape[0]} x {image_shape[1]} are too small for these unpadded"
                " convolutions. Set config.preprocess.size, or config.model.conv_padding=SAME."
            )
        self.head = make_head(config, (height, width, channels[-1]), classes, rngs)
        self.dropout = make_dropout(config, rngs)

    def __call__(self, images: Images) -> Logits:
        """Score each image for each class.

        Args:
            images: An array of shape (batch, height, width, channels).

        Returns:
            The logits, with shape (batch, classes).
        """
        x = images
        for block in self.blocks:
            x = block(x)
        return self.head(self.dropout(x))
