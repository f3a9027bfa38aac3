"""The image processing of digits_jax's fast recipes, in PyTorch.

Preprocessing is applied to every image. Augmentation changes training images at random, so that the
network sees more variety.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# How much red, green and blue each add to a grey pixel.
GREY_WEIGHTS = [[0.299], [0.587], [0.114]]

# The fields of `config.augment` that are strengths. That section also has a name, which is text.
_STRENGTHS = ("rotation", "zoom", "shear", "shift", "polarity")


def preprocess(config: dict[str, Any], images: Tensor) -> Tensor:
    """Make images grey and, if the recipe asks, give each a mean of 0 and a deviation near 1.

    Args:
        config: The recipe's config, as nested dictionaries.
        images: A batch of shape (batch, height, width, channels), with pixels from 0 to 255.

    Returns:
        The network's input, of shape (batch, 1, height, width).
    """
    x = images / 255
    if x.shape[3] == 3:
        x = x @ torch.tensor(GREY_WEIGHTS)
    if config["preprocess"]["standardise"]:
        deviation, mean = torch.std_mean(x, (1, 2, 3), correction=0, keepdim=True)
        x = (x - mean) / (deviation + 1 / 255)  # One grey level keeps a blank image finite.
    return x.permute(0, 3, 1, 2)


def augment(settings: dict[str, Any], x: Tensor) -> Tensor:
    """Rotate, zoom and shift each image at random. The fast recipes use no other augmentation.

    Args:
        settings: `config.augment`, as a dictionary.
        x: A preprocessed batch, of shape (batch, 1, height, width).

    Returns:
        The changed batch, or the same one if every strength is 0.
    """
    if not any(settings[name] for name in _STRENGTHS):
        return x
    # Each image gets five random numbers from -1 to 1.
    turn, widen, heighten, across, down = 2 * torch.rand(5, len(x)) - 1
    angle = math.radians(settings["rotation"]) * turn
    cos = angle.cos()
    sin = angle.sin()
    x_zoom = 1 + settings["zoom"] * widen
    y_zoom = 1 + settings["zoom"] * heighten
    max_shift = 2 * settings["shift"]  # The grid's coordinates run from -1 to 1, a span of 2.

    # A 2 x 3 matrix for each image says where each of its new pixels is read from.
    top_row = (cos * x_zoom, sin * y_zoom, max_shift * across)
    bottom_row = (-sin * x_zoom, cos * y_zoom, max_shift * down)
    matrices = torch.stack(top_row + bottom_row, 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, x.shape, align_corners=False)
    moved = functional.grid_sample(x, grid, padding_mode="border", align_corners=False)
    # This moves no data. It makes PyTorch treat the batch as channels-last, which is faster.
    return moved.view(len(x), *x.shape[2:], 1).permute(0, 3, 1, 2)
