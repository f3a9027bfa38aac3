"""Two recipes of the usual kind in PyTorch, one for MNIST and one for SVHN.

The benchmarks compare the time that they take to reach a good accuracy with that of our recipes.
Both are tuned for speed: the data is in memory, images have their channels last, and the optimizer
is fused. Both use the one-cycle schedule, in which the learning rate rises and then falls.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.baselines.pytorch.recipe_timer import Predict, time_recipe
from benchmarks.harness.workload import Workload

_MNIST_BATCH_SIZE = 256
_SVHN_BATCH_SIZE = 128
_SVHN_SIDE = 32
_MAX_SHIFT = 2  # In pixels.

# The mean and the standard deviation of each data set's pixels, on a scale from 0 to 1.
_MNIST_PIXELS = (0.1307, 0.3081)
_SVHN_PIXELS = (0.45, 0.2)


def one_epoch_mnist(workload: Workload) -> dict[str, Any]:
    """Time the final recipe of github.com/tuomaso/train_mnist_fast, which trains for one epoch.

    Args:
        workload: The MNIST data. Of its config, only the seed is used.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy".
    """

    def fit(images: Tensor, labels: Tensor, max_steps: int | None) -> Predict:
        model = _build_mnist_network()
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01, betas=(0.7, 0.9), fused=True)
        batches = torch.randperm(len(labels)).split(_MNIST_BATCH_SIZE)

        def load_batch(rows: Tensor) -> tuple[Tensor, Tensor]:
            return _standardise(images[rows], *_MNIST_PIXELS), labels[rows]

        _train_one_cycle(model, optimizer, batches, load_batch, max_steps)
        return lambda images: model(_standardise(images, *_MNIST_PIXELS))

    return time_recipe(workload, fit)


def conventional_svhn(workload: Workload, epochs: float) -> dict[str, Any]:
    """Time a conventional convolutional network on colour SVHN, with randomly shifted images.

    Args:
        workload: The SVHN data. Of its config, only the seed is used.
        epochs: How many passes to make over the training split.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy".
    """

    def fit(images: Tensor, labels: Tensor, max_steps: int | None) -> Predict:
        model = _build_svhn_network()
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.003, weight_decay=0.05, fused=True)
        order = torch.cat([torch.randperm(len(labels)) for _ in range(math.ceil(epochs))])
        steps = round(epochs * len(labels)) // _SVHN_BATCH_SIZE
        batches = order[: steps * _SVHN_BATCH_SIZE].split(_SVHN_BATCH_SIZE)

        def load_batch(rows: Tensor) -> tuple[Tensor, Tensor]:
            return _standardise(_shift_randomly(images[rows]), *_SVHN_PIXELS), labels[rows]

        _train_one_cycle(model, optimizer, batches, load_batch, max_steps)
        return lambda images: model(_standardise(images, *_SVHN_PIXELS))

    return time_recipe(workload, fit)


def _build_mnist_network() -> nn.Module:
    """Build two pooled convolutions, followed by two dense layers."""
    model = nn.Sequential(
        nn.Conv2d(1, 24, 5),
        nn.MaxPool2d(2),
        nn.ReLU(inplace=True),
        nn.Conv2d(24, 32, 3),
        nn.MaxPool2d(2),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(32 * 5 * 5, 256),
        nn.ReLU(inplace=True),
        nn.Linear(256, 10),
    )
    return model.to(memory_format=torch.channels_last)


def _build_svhn_network() -> nn.Module:
    """Build three stages, each of two convolutions with BatchNorm and then a pooling."""
    model = nn.Sequential()
    channels = 3
    for width in (32, 64, 128):
        for _ in range(2):
            model.append(nn.Conv2d(channels, width, 3, padding=1, bias=False))
            model.append(nn.BatchNorm2d(width))
            model.append(nn.ReLU(inplace=True))
            channels = width
        model.append(nn.MaxPool2d(2))
    model.append(nn.Flatten())
    model.append(nn.Linear(channels * 4 * 4, 10))
    return model.to(memory_format=torch.channels_last)


def _standardise(images: Tensor, mean: float, deviation: float) -> Tensor:
    """Give stored images PyTorch's axes, and pixels with a mean near 0 and a deviation near 1."""
    return images.permute(0, 3, 1, 2).sub(mean * 255).div_(deviation * 255)


def _shift_randomly(images: Tensor) -> Tensor:
    """Move each image by a few pixels along both axes. The edge pixels fill the gap."""
    shifts = torch.randint(-_MAX_SHIFT, _MAX_SHIFT + 1, (2, len(images), 1))
    rows, columns = (torch.arange(_SVHN_SIDE) + shifts).clamp(0, _SVHN_SIDE - 1)
    image_numbers = torch.arange(len(images))
    return images[image_numbers[:, None, None], rows[:, :, None], columns[:, None, :]]


def _train_one_cycle(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    batches: Sequence[Tensor],
    load_batch: Callable[[Tensor], tuple[Tensor, Tensor]],
    max_steps: int | None,
) -> None:
    """Take a step for each batch of positions, and leave the model ready to predict."""
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, max_lr=optimizer.defaults["lr"], total_steps=len(batches), cycle_momentum=False
    )
    for rows in batches[:max_steps]:
        optimizer.zero_grad()
        images, labels = load_batch(rows)
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        schedule.step()
    model.eval()
