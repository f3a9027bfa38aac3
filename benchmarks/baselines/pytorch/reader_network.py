"""The network of `digits_jax/models/reader.py`, written again in tuned PyTorch."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.pytorch.convnet import whiten_stem
from benchmarks.baselines.pytorch.lines import make_mask

FRAME_WIDTH = 4  # The network gives one row of scores for this many columns of pixels.


class _Absolute(nn.Module):
    """A layer that drops the signs of its inputs."""

    def forward(self, x: Tensor) -> Tensor:
        return x.abs()


class Reader(nn.Module):
    """Convolutions that shrink a line to one column for each frame, then ones along the frames."""

    def __init__(self, settings: dict[str, Any], sample: Tensor, outputs: int) -> None:
        """Build the network, channels-last and with its starting weights.

        Args:
            settings: `config.model`, as a dictionary.
            sample: Some preprocessed training lines, which give the input's size and the stem's
                starting weights.
            outputs: The number of scores for a frame: the blank's, and one for each character.
        """
        super().__init__()
        _, features, height, _ = sample.shape
        self.blocks = nn.ModuleList()
        # Poolings after the first also halve the width, until a column is a frame.
        halvings = round(math.log2(FRAME_WIDTH / settings["stride"]))
        narrowing = sorted(settings["pool_after"])[1 : 1 + halvings]
        for number, filters in enumerate(settings["filters"], start=1):
            size, stride = (settings["kernel_size"], settings["stride"]) if number == 1 else (3, 1)
            block = _build_convolution(features, filters, size, stride, height)
            down = 2 ** settings["pool_after"].count(number)
            across = 2 ** narrowing.count(number)
            if number == 1 and settings["unsigned_stem"]:
                block.append(_Absolute())
            if down > 1:
                block.append(nn.MaxPool2d((down, across), ceil_mode=True))
            self.blocks.append(block.append(_build_norm(settings, filters)))
            height = math.ceil(height / (stride * down))
            features = filters

        features *= height
        self.frame_blocks = nn.ModuleList()
        for size in settings["hidden_sizes"]:
            convolution = nn.Conv2d(features, size, (1, 3), padding=(0, 1), bias=False)
            self.frame_blocks.append(nn.Sequential(convolution, _build_norm(settings, size)))
            features = size
        self.output = nn.Linear(features, outputs)
        self.dropout_rate = settings["dropout"]

        with torch.no_grad():
            self.output.bias.zero_()
            for param in self.parameters():
                if param.ndim > 1:
                    nn.init.kaiming_normal_(param, nonlinearity="linear")  # Flax's `lecun_normal`.
            if settings["whiten_stem"]:
                stem = next(layer for layer in self.blocks[0] if isinstance(layer, nn.Conv2d))
                whiten_stem(stem, sample, both_signs=not settings["unsigned_stem"])
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor, widths: Tensor) -> Tensor:
        """Score each frame of each line.

        Args:
            x: Preprocessed lines, of shape (lines, channels, height, width).
            widths: Each line's own width.

        Returns:
            The logits, of shape (lines, frames, outputs). Those of the padding mean nothing.
        """
        width = x.shape[3]
        mask = make_mask(widths, width) if widths.min() < width else None

        def clear_padding(x: Tensor) -> Tensor:
            # This works in place, and costs nothing in a batch that has no padding.
            return x if mask is None else x.mul_(mask[..., :: width // x.shape[3]])

        x = clear_padding(x.clone(memory_format=torch.channels_last))
        for block in self.blocks:
            x = functional.relu_(clear_padding(block(x)))

        lines, _, _, frames = x.shape
        # A column's values become its features, in the same order as in digits_jax.
        x = x.permute(0, 3, 2, 1).reshape(lines, 1, frames, -1).permute(0, 3, 1, 2)
        for block in self.frame_blocks:
            x = self._apply_dropout(x)
            y = functional.relu_(clear_padding(block(x)))
            x = x + y if x.shape == y.shape else y
        return self.output(self._apply_dropout(x).squeeze(2).transpose(1, 2))

    def _apply_dropout(self, x: Tensor) -> Tensor:
        """Do what `nn.Dropout` does. On a CPU, its way to draw random numbers is slower."""
        if not (self.training and self.dropout_rate):
            return x
        return x * torch.rand_like(x).ge_(self.dropout_rate).div_(1 - self.dropout_rate)


def _build_convolution(
    inputs: int, outputs: int, size: int, stride: int, height: int
) -> nn.Sequential:
    """Build a convolution with Flax's "SAME" padding, for widths that the stride divides."""
    top, odd_row = divmod(max(0, size - (height % stride or stride)), 2)
    left, odd_column = divmod(max(0, size - stride), 2)
    layers = nn.Sequential()
    if odd_row or odd_column:
        # PyTorch pads both sides alike. The odd pixel goes on the right, or at the bottom.
        layers.append(nn.ZeroPad2d((0, odd_column, 0, odd_row)))
    return layers.append(nn.Conv2d(inputs, outputs, size, stride, (top, left), bias=False))


def _build_norm(settings: dict[str, Any], features: int) -> nn.BatchNorm2d:
    """Build a BatchNorm. PyTorch's momentum weighs the new statistics, and Flax's the old."""
    momentum = 1 - settings["batch_norm_momentum"]
    norm = nn.BatchNorm2d(features, settings["batch_norm_epsilon"], momentum)
    nn.init.constant_(norm.bias, settings["batch_norm_shift"])
    return norm
