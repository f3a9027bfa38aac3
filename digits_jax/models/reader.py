"""The convolutional network that reads whole strings.

Blocks like those of convnet.py shrink a line until it has one column for each frame. Each column's
values then become one vector, and convolutions along the width let every frame see its neighbours.
There is no recurrent layer, so all the frames are computed at once.
"""

import math

from flax import nnx
from jax import Array
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError
from digits_jax.models.convnet import Block
from digits_jax.models.layers import Conv, Linear, clear_padding
from digits_jax.models.parts import make_dropout, make_kernel_init, make_norm
from digits_jax.models.shapes import ColumnMask, FrameLogits, Images
from digits_jax.pictures.text_lines import FRAME_WIDTH


class FrameBlock(nnx.Module):
    """A convolution over three neighbouring frames, then any BatchNorm, then ReLU.

    If the number of features stays the same, the block's input is added to its output. Such a
    residual connection makes a deep network easier to train.

    Args:
        config: The `model` section of a config.
        inputs: The number of features of a frame that go in.
        outputs: The number that come out.
        rngs: The source of random keys.
    """

    def __init__(self, config: ConfigDict, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.conv = Conv(
            inputs,
            outputs,
            kernel_size=(1, 3),
            use_bias=not config.batch_norm,
            kernel_init=make_kernel_init(config),
            rngs=rngs,
        )
        self.norm = make_norm(config, outputs, rngs)

    def __call__(self, x: Array) -> Array:
        """Apply the block.

        Args:
            x: An array of shape (batch, 1, frames, inputs).

        Returns:
            An array of shape (batch, 1, frames, outputs).
        """
        y = nnx.relu(self.norm(self.conv(x)))
        return x + y if x.shape == y.shape else y


class ConvReader(nnx.Module):
    """Convolutions over a line and then along its frames, chosen by `config.model.name = "reader"`.

    Args:
        config: The `model` section of a config.
        image_shape: The height, the least width and the channels of a line.
        classes: The number of scores for each frame: one for the blank, and one for each character.
        rngs: The source of random keys.

    Attributes:
        blocks: One block for each of `config.filters`.
        frame_blocks: One block for each of `config.hidden_sizes`.
        dropout: The dropout before each frame block, and before the output.
        output: The dense layer that gives each frame's logits.
        eval_batch_size: How many lines are evaluated at once.

    Raises:
        ConfigError: The stride and the pooling don't leave one column for each frame.
    """

    eval_batch_size = 64

    def __init__(
        self, config: ConfigDict, image_shape: tuple[int, ...], classes: int, *, rngs: nnx.Rngs
    ) -> None:
        if max(config.pool_after, default=0) > len(config.filters):
            raise ConfigError(
                f"config.model.pool_after lists convolution {max(config.pool_after)}, but"
                f" config.model.filters lists only {len(config.filters)}."
            )
        height, _, features = image_shape
        blocks = []
        for number, filters in enumerate(config.filters, start=1):
            windows = _choose_pool_windows(config, number)
            blocks.append(Block(config, number, features, filters, rngs, windows))
            height = blocks[-1].compute_output_size(height)
            features = filters
        _check_frame_width(blocks)
        self.blocks = nnx.List(blocks)

        features *= height
        self.frame_blocks = nnx.List[FrameBlock]()
        for size in config.hidden_sizes:
            self.frame_blocks.append(FrameBlock(config, features, size, rngs))
            features = size
        self.output = Linear(features, classes, kernel_init=make_kernel_init(config), rngs=rngs)
        self.dropout = make_dropout(config, rngs)

    def __call__(self, images: Images, mask: ColumnMask) -> FrameLogits:
        """Score each frame of each line.

        Args:
            images: An array of shape (batch, height, width, channels), with zeros as its padding.
            mask: Which columns belong to each line, and are not padding.

        Returns:
            The logits, with shape (batch, frames, classes).
        """
        x = images
        for block in self.blocks:
            x = clear_padding(block(x), mask)

        batch, _, frames, _ = x.shape
        x = x.swapaxes(1, 2).reshape(batch, 1, frames, -1)  # A column's values become its features.
        for frame_block in self.frame_blocks:
            x = clear_padding(frame_block(self.dropout(x)), mask)

        logits = self.output(self.dropout(x).reshape(batch * frames, -1))
        return logits.reshape(batch, frames, -1)


def _choose_pool_windows(config: ConfigDict, number: int) -> tuple[tuple[int, int], ...]:
    """Give a block's poolings. Each halves the height, and some halve the width too.

    Digits are narrower than they are high, so the network's first pooling keeps the width. Those
    after it halve the width until a column is a frame.
    """
    windows = []
    column_width = config.stride
    for position, pooled_block in enumerate(sorted(config.pool_after)):
        across = 2 if position > 0 and column_width < FRAME_WIDTH else 1
        column_width *= across
        if pooled_block == number:
            windows.append((2, across))
    return tuple(windows)


def _check_frame_width(blocks: list[Block]) -> None:
    """Check that the blocks leave exactly one column for each frame."""
    column_width = 1
    for block in blocks:
        column_width *= block.strides[1] * math.prod(across for _, across in block.pool_windows)
    if column_width != FRAME_WIDTH:
        raise ConfigError(
            f"A reader must shrink a line's width {FRAME_WIDTH} times, and this one shrinks it"
            f" {column_width} times. Set config.model.stride to 2, and list at least two of the"
            " convolutions in config.model.pool_after."
        )
