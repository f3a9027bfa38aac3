"""Builds a benchmark's MLP or CNN in PyTorch, with the weights that digits_jax starts from."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.harness.layers import Layer
from benchmarks.harness.workload import Workload

# Flax orders a convolution's kernel as (height, width, inputs, outputs). These axes bring it to
# PyTorch's order, (outputs, inputs, height, width).
CONV_AXES_FROM_FLAX = (3, 2, 0, 1)


class ChannelsLastFlatten(nn.Module):
    """Flattens each image in the order that Flax does, so that both can use the same weights."""

    def forward(self, x: Tensor) -> Tensor:
        """Flatten a batch.

        Args:
            x: A tensor of shape (batch, channels, height, width).

        Returns:
            One row for each image, in which the channels of a pixel are next to each other.
        """
        return x.permute(0, 2, 3, 1).flatten(1)


def build_model(workload: Workload) -> tuple[nn.Sequential, dict[str, nn.Module]]:
    """Build the network that a workload describes.

    Args:
        workload: Gives the layers and the starting weights.

    Returns:
        The network, and each of its modules that has weights, by its name in the workload.
    """
    weights = workload.load_weights()
    model = nn.Sequential()
    named_modules = {}
    for layer in workload.layers:
        if layer["kind"] == "conv" and _total_padding(layer) % 2 == 1:
            # PyTorch pads all sides alike. The odd pixel goes on the right and at the bottom.
            model.append(nn.ZeroPad2d((0, 1, 0, 1)))
        module = _build_module(layer, workload.config["model"])
        model.append(module)
        if layer["name"]:
            _copy_weights(module, layer, weights)
            named_modules[layer["name"]] = module
    return model, named_modules


def _build_module(layer: Layer, model_config: dict[str, Any]) -> nn.Module:
    """Build the PyTorch module for one layer's description."""
    inputs = layer["shape"][-1]
    match layer["kind"]:
        case "conv":
            padding = _total_padding(layer) // 2
            return nn.Conv2d(inputs, layer["width"], layer["size"], layer["stride"], padding)
        case "dense":
            return nn.Linear(inputs, layer["width"])
        case "norm":
            batch_norm = nn.BatchNorm1d if len(layer["shape"]) == 1 else nn.BatchNorm2d
            # PyTorch's momentum is the weight of the new statistics, and Flax's that of the old.
            momentum = 1 - model_config["batch_norm_momentum"]
            return batch_norm(inputs, model_config["batch_norm_epsilon"], momentum)
        case "pool":
            return nn.MaxPool2d(2, ceil_mode=True)
        case "relu":
            return nn.ReLU(inplace=True)
    return ChannelsLastFlatten()


def _total_padding(layer: Layer) -> int:
    """Count the zeros that "SAME" padding adds along one axis of a convolution's square input."""
    side = layer["shape"][0]
    windows = math.ceil(side / layer["stride"])
    side_needed = (windows - 1) * layer["stride"] + layer["size"]
    return max(side_needed - side, 0)


def _copy_weights(module: nn.Module, layer: Layer, weights: dict[str, np.ndarray]) -> None:
    """Give a module its starting weights, with their axes in PyTorch's order."""
    name = layer["name"]
    if layer["kind"] == "conv":
        weight = torch.tensor(weights[f"{name}.kernel"]).permute(CONV_AXES_FROM_FLAX)
    elif layer["kind"] == "dense":
        weight = torch.tensor(weights[f"{name}.kernel"]).T
    else:
        weight = torch.tensor(weights[f"{name}.scale"])
    module.weight.data = weight.contiguous()
    module.bias.data = torch.tensor(weights[f"{name}.bias"])
