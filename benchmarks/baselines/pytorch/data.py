"""Loads a benchmark's images and labels as PyTorch tensors."""

from pathlib import Path

import torch
from torch import Tensor

from benchmarks.harness.workload import Workload

# A sweep trains many times in one process, and should load its data only once.
_loaded: dict[tuple[Path, str, bool], tuple[Tensor, Tensor]] = {}


def load_tensors(workload: Workload, split: str, channels_last: bool) -> tuple[Tensor, Tensor]:
    """Load one split, with its pixels scaled and centred as the recipe asks.

    Args:
        workload: The data and the recipe.
        split: "train" or "test".
        channels_last: Whether to leave the images as (images, height, width, channels). Otherwise
            they are copied into PyTorch's usual order, (images, channels, height, width).

    Returns:
        The images and their labels.
    """
    key = (workload.folder, split, channels_last)
    if key not in _loaded:
        images, labels = map(torch.as_tensor, workload.load_split(split))
        if not channels_last:
            images = images.permute(0, 3, 1, 2).contiguous()
        _loaded[key] = (images, labels)
    return _loaded[key]
