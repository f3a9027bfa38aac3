"""A reader's images in PyTorch: padding lines into a batch, preprocessing and augmenting them.

A line is an image of one string. All lines have the same height, but each has its own width.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.baselines.pytorch.images import GREY_WEIGHTS
from benchmarks.harness.workload import Workload

RANDOM_NUMBERS_PER_LINE = 7
_MOVES = ("rotation", "zoom", "shear", "shift")  # The fields of `config.augment` that move pixels.


class Batch(NamedTuple):
    """Some lines, padded to one width.

    Attributes:
        pixels: Values from 0 to 255, of shape (lines, height, width, channels). The padding repeats
            each line's last column, so augmentation can read past a line's end as it does past an
            image's edge.
        widths: Each line's own width.
        codes: A row for each label: its characters' codes, counted from 1, and then zeros.
    """

    pixels: Tensor
    widths: Tensor
    codes: Tensor


class LineSplit:
    """The lines and labels of one split, in memory.

    Attributes:
        widths: Each line's own width.
    """

    def __init__(self, workload: Workload, name: str) -> None:
        """Load a split.

        Args:
            workload: A reader's workload.
            name: "train" or "test".
        """
        self.widths = torch.as_tensor(workload.load_array(f"{name}_widths"))
        self._columns = torch.as_tensor(workload.load_array(f"{name}_columns"))
        self._codes = torch.as_tensor(workload.load_array(f"{name}_codes")).long()
        self._starts = self.widths.cumsum(0) - self.widths

    def take(self, rows: Tensor, width: int) -> Batch:
        """Make a batch, with one lookup for all of its columns.

        Args:
            rows: The positions of its lines.
            width: Its width. A wider line is cut short.

        Returns:
            The batch.
        """
        widths = self.widths[rows].clamp(max=width)
        positions = self._starts[rows, None] + torch.arange(width).minimum(widths[:, None] - 1)
        columns = self._columns.index_select(0, positions.flatten())
        pixels = columns.unflatten(0, positions.shape).transpose(1, 2)
        return Batch(pixels, widths, self._codes[rows])


def make_mask(widths: Tensor, width: int) -> Tensor:
    """Tell lines from their padding.

    Args:
        widths: Each line's own width.
        width: The batch's width.

    Returns:
        Ones in the lines and zeros in the padding, with the shape (lines, 1, 1, width).
    """
    return (torch.arange(width) < widths.view(-1, 1, 1, 1)).float()


def preprocess(settings: dict[str, Any], batch: Batch) -> Tensor:
    """Make lines grey, and scale, centre and standardise them, as far as the recipe asks.

    Args:
        settings: `config.preprocess`, as a dictionary.
        batch: The lines.

    Returns:
        The network's input, of shape (lines, channels, height, width).
    """
    x = batch.pixels.float()
    if settings["grey"] and x.shape[3] == 3:
        # The pixels are stored column by column, and multiplying them in that order copies nothing.
        x = (x.transpose(1, 2) @ torch.tensor(GREY_WEIGHTS)).transpose(1, 2)
    black, white = settings["pixel_range"]
    grey_level = (white - black) / 255
    x = x.permute(0, 3, 1, 2).contiguous().mul_(grey_level).add_(black)
    deviations = x - _average(x, batch.widths)
    if settings["centre"] == "own_mean":
        x = deviations
    if settings["standardise"]:
        x = x / (_average(deviations.square(), batch.widths).sqrt() + grey_level)
    return x


def augment(settings: dict[str, Any], x: Tensor, widths: Tensor, draws: Tensor) -> Tensor:
    """Rotate, zoom, shear and shift each line, and perhaps exchange its light and dark.

    Args:
        settings: `config.augment`, as a dictionary.
        x: Preprocessed lines.
        widths: Each line's own width.
        draws: Random numbers from -1 to 1, of shape (`RANDOM_NUMBERS_PER_LINE`, lines, 1, 1).

    Returns:
        The changed lines.
    """
    if any(settings[name] for name in _MOVES):
        grid = _make_grid(settings, x.shape[2:], widths.view(-1, 1, 1), draws[1:])
        x = functional.grid_sample(x, grid, padding_mode="border", align_corners=True)
    if settings["polarity"]:
        is_chosen = (draws[0, ..., None] + 1) / 2 < settings["polarity"]
        x = torch.where(is_chosen, 2 * _average(x, widths) - x, x)
    return x


def _average(x: Tensor, widths: Tensor) -> Tensor:
    """Take each line's mean, without its padding."""
    column_means = x.mean((1, 2), keepdim=True) * make_mask(widths, x.shape[3])
    return column_means.sum(3, keepdim=True) / widths.view(-1, 1, 1, 1)


def _make_grid(settings: dict[str, Any], size: torch.Size, widths: Tensor, draws: Tensor) -> Tensor:
    """Say where each new pixel is read from. Both coordinates run from -1 to 1 over the batch."""
    height, width = size
    turn, stretch_y, stretch_x, slant, move_y, move_x = draws
    # The ends of a long line move no further than the sides of a square image would.
    weakening = (height / widths).clamp(max=1)
    angle = math.radians(settings["rotation"]) * turn * weakening
    middle_y = (height - 1) / 2
    middle_x = (widths - 1) / 2
    y = (torch.arange(height)[:, None] - middle_y) * (1 + settings["zoom"] * stretch_y)
    x = (torch.arange(width) - middle_x) * (1 + settings["zoom"] * stretch_x * weakening)
    sheared = settings["shear"] * slant * y
    centre_y = middle_y + height * settings["shift"] * move_y
    centre_x = middle_x + widths * settings["shift"] * move_x * weakening

    # Each coordinate is a part that depends on the row, plus one that depends on the column. Only
    # their sum is as large as the batch.
    cos = angle.cos()
    sin = angle.sin()
    by_row = torch.stack(
        [sin * y + cos * sheared + centre_x, cos * y - sin * sheared + centre_y], 3
    )
    by_column = torch.stack([cos * x, -sin * x], 3)
    scale = torch.tensor([2 / (width - 1), 2 / (height - 1)])
    return (by_row * scale - 1) + by_column * scale
