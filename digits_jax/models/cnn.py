"""The classic convolutional neural network (CNN), as textbooks and tutorials describe it.

Each stage has a convolution, which looks for small patterns everywhere in the image, and then max
pooling, which halves the height and width by keeping the largest of every 2 x 2 values. An MLP
turns the last stage's outputs into scores. convnet.py has a more flexible design.
"""

import math
from itertools import pairwise
from typing import cast

from flax import nnx
from ml_collections import ConfigDict

from digits_jax.models.layers import Conv, max_pool
from digits_jax.models.mlp import make_head
from digits_jax.models.parts import make_dropout, make_kernel_init, make_norm
from digits_jax.models.shapes import Images, Logits
from digits_jax.ops.convolution import convolve


class CNN(nnx.Module):
    """Stages of convolution, pooling and ReLU, chosen by `config.model.name = "cnn"`.

    Attributes:
        convolutions: One convolution for each of `config.filters`.
        norms: The BatchNorm after each convolution, if the config asks for it.
        batch_norm: Whether it does.
        strides: How many pixels each convolution moves at a step, down and across.
        dropout: The dropout between the last stage and the head.
        head: The MLP that gives the logits.
    """

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        """Build the network, with random weights.

        Args:
            config: The `model` section of a config.
            image_shape: The height, width and channels of one input.
            classes: The number of classes to tell apart.
            rngs: The source of random keys.
        """
        height, width, image_channels = image_shape
        channels = (image_channels, *config.filters)
        window = (config.kernel_size, config.kernel_size)
        kernel_init = make_kernel_init(config)
        self.convolutions = nnx.List(
            Conv(inputs, outputs, window, config.stride, kernel_init=kernel_init, rngs=rngs)
            for inputs, outputs in pairwise(channels)
        )
        self.norms = nnx.List(make_norm(config, filters, rngs) for filters in config.filters)
        self.batch_norm = config.batch_norm
        self.strides = (config.stride, config.stride)

        # Each stage divides the height and width by the stride, and its pooling then halves them.
        shrinkage = (2 * config.stride) ** len(config.filters)
        feature_shape = (math.ceil(height / shrinkage), math.ceil(width / shrinkage), channels[-1])
        self.head = make_head(config, feature_shape, classes, rngs)
        self.dropout = make_dropout(config, rngs)

    def __call__(self, images: Images) -> Logits:
        """Score each image for each class.

        Args:
            images: An array of shape (batch, height, width, channels).

        Returns:
            The logits, with shape (batch, classes).
        """
        x = images
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            if self.batch_norm:
                x = norm(convolution(x))
                x = max_pool(x, padding="SAME")
            else:
                # Adding the bias after pooling gives the same result, for a quarter of the work.
                bias = cast(nnx.Param, convolution.bias)[...]
                x = convolve(x, convolution.kernel[...], self.strides)
                x = max_pool(x, padding="SAME")
                x += bias.reshape(1, 1, 1, -1)
            x = nnx.relu(x)
        return self.head(self.dropout(x))
