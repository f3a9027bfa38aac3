"""Whole recipes in tuned PyTorch: channels-last, with fused optimizers and the data in memory."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.contenders import pytorch  # noqa: F401 (It chooses the device.)
from benchmarks.work import Work

Predict = Callable[[Tensor], Tensor]  # From stored images to logits.
Fit = Callable[[Tensor, Tensor, int | None], Predict]  # Images, labels, and the most steps.


def timed(work: Work, fit: Fit) -> dict[str, Any]:
    """Two steps of a run that is thrown away pay for lazy imports, and count as compiling."""
    images, labels, test_images, test_labels = (
        torch.as_tensor(work.array(f"{split}_{part}"))
        for split in ("train", "test")
        for part in ("images", "labels")
    )
    stamps = [time.perf_counter()]
    for steps in (2, None):
        torch.manual_seed(work.config["seed"])
        predict = fit(images, labels.long(), steps)
        torch.zeros(1).item()  # It waits for a GPU.
        stamps.append(time.perf_counter())
    with torch.inference_mode():
        predicted = torch.cat([predict(block).argmax(1) for block in test_images.split(256)])
    return {
        "compile": stamps[1] - stamps[0],
        "train": stamps[2] - stamps[1],
        "evaluate": time.perf_counter() - stamps[2],
        "accuracy": (predicted == test_labels).double().mean().item(),
    }


def one_epoch_mnist(work: Work) -> dict[str, Any]:
    """The final recipe of github.com/tuomaso/train_mnist_fast."""

    def inputs(images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2).sub(0.1307 * 255).div_(0.3081 * 255)

    def fit(images: Tensor, labels: Tensor, steps: int | None) -> Predict:
        model = nn.Sequential(
            *(nn.Conv2d(1, 24, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(24, 32, 3), nn.MaxPool2d(2), nn.ReLU(inplace=True)),
            *(nn.Flatten(), nn.Linear(800, 256), nn.ReLU(inplace=True), nn.Linear(256, 10)),
        ).to(memory_format=torch.channels_last)
        optimizer = torch.optim.Adam(model.parameters(), 0.01, (0.7, 0.9), fused=True)
        batches = torch.randperm(len(labels)).split(256)
        _one_cycle(model, optimizer, batches, steps, lambda rows: inputs(images[rows]), labels)
        return lambda images: model(inputs(images))

    return timed(work, fit)


def conventional_svhn(work: Work, epochs: float) -> dict[str, Any]:
    """Three pooled stages of two convolutions with BatchNorm, on colour shifted by up to 2."""

    def inputs(images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2).sub(0.45 * 255).div_(0.2 * 255)

    def shifted(images: Tensor) -> Tensor:
        rows, columns = (torch.arange(32) + torch.randint(-2, 3, (2, len(images), 1))).clamp(0, 31)
        return images[torch.arange(len(images))[:, None, None], rows[..., None], columns[:, None]]

    def fit(images: Tensor, labels: Tensor, steps: int | None) -> Predict:
        model, channels = nn.Sequential(), 3
        for width in (32, 64, 128):
            for before in (channels, width):
                model.append(nn.Conv2d(before, width, 3, padding=1, bias=False))
                model.extend([nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
            model.append(nn.MaxPool2d(2))
            channels = width
        model.extend([nn.Flatten(), nn.Linear(128 * 16, 10)]).to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(model.parameters(), 0.003, weight_decay=0.05, fused=True)
        order = torch.cat([torch.randperm(len(labels)) for _ in range(math.ceil(epochs))])
        batches = order[: round(epochs * len(labels)) // 128 * 128].split(128)
        _one_cycle(
            model, optimizer, batches, steps, lambda rows: inputs(shifted(images[rows])), labels
        )
        return lambda images: model(inputs(images))

    return timed(work, fit)


def _one_cycle(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    batches: tuple[Tensor, ...],
    steps: int | None,
    inputs: Callable[[Tensor], Tensor],
    labels: Tensor,
) -> None:
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, optimizer.defaults["lr"], len(batches), cycle_momentum=False
    )
    for rows in batches[:steps]:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs(rows)), labels[rows]).backward()
        optimizer.step()
        schedule.step()
    model.eval()
