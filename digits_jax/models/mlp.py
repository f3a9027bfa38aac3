"""The multilayer perceptron (MLP), which is the simplest neural network.

It flattens an image into one long vector, and passes that through a stack of dense layers, in which
every output depends on every input. The layers before the last are called hidden. The convolutional
networks also end in an MLP, which is called their head.
"""

import math
from itertools import pairwise

from flax import nnx
from ml_collections import ConfigDict

from digits_jax.models.layers import Linear
from digits_jax.models.parts import make_dropout, make_kernel_init, make_norm
from digits_jax.models.shapes import Images, Logits


class MLP(nnx.Module):
    """A stack of dense layers, chosen by `config.model.name = "mlp"`.

    Attributes:
        hidden: One dense layer for each of `config.hidden_sizes`.
        norms: The BatchNorm after each hidden layer, if the config asks for it.
        activation: The function after that: ReLU, which is max(x, 0), or one that does nothing.
        dropout: The dropout that follows each activation.
        output: The last dense layer, which gives the logits.
        eval_batch_size: How many images are evaluated at once.
    """

    eval_batch_size = 1024  # An MLP needs little memory for each image, so batches can be large.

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
        sizes = (math.prod(image_shape), *config.hidden_sizes)
        kernel_init = make_kernel_init(config)
        self.hidden = nnx.List(
            Linear(inputs, outputs, kernel_init=kernel_init, rngs=rngs)
            for inputs, outputs in pairwise(sizes)
        )
        self.norms = nnx.List(make_norm(config, size, rngs) for size in config.hidden_sizes)
        self.activation = nnx.relu if config.hidden_activation == "relu" else nnx.identity
        self.output = Linear(sizes[-1], classes, kernel_init=kernel_init, rngs=rngs)
        self.dropout = make_dropout(config, rngs)

    def __call__(self, images: Images) -> Logits:
        """Score each image for each class.

        Args:
            images: An array of shape (batch, height, width, channels).

        Returns:
            The logits, with shape (batch, classes).
        """
        x = images.reshape(len(images), -1)
        for linear, norm in zip(self.hidden, self.norms, strict=True):
            x = linear(x)
            x = norm(x)
            x = self.activation(x)
            x = self.dropout(x)
        return self.output(x)


def make_head(
    config: ConfigDict, feature_shape: tuple[int, ...], classes: int, rngs: nnx.Rngs
) -> MLP:
    """Make the MLP that ends a convolutional network.

    Args:
        config: The `model` section of a config.
        feature_shape: The height, width and channels that the convolutions give for one image.
        classes: The number of classes to tell apart.
        rngs: The source of random keys.

    Returns:
        An MLP without dropout. The network applies its dropout once, before the head.
    """
    without_dropout = ConfigDict({**config, "dropout": 0.0})
    return MLP(without_dropout, feature_shape, classes, rngs=rngs)
