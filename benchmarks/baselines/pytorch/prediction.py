"""Rebuilds a saved digits_jax ConvNet in PyTorch, with the same weights, to time its predictions.

The rebuilt network is tuned for prediction. A trained BatchNorm only multiplies and adds, so where
possible it is *folded* into the convolution before it: one convolution then does the work of both.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from benchmarks.baselines.pytorch.images import preprocess
from benchmarks.baselines.pytorch.layers import CONV_AXES_FROM_FLAX, ChannelsLastFlatten
from benchmarks.harness.prediction_timer import time_prediction


def predict(model_folder: str, test_file: str) -> dict[str, float]:
    """Time a saved model's predictions in PyTorch, at its best batch size.

    Args:
        model_folder: The folder of the saved model.
        test_file: A .npz file with the arrays "images" and "labels".

    Returns:
        The seconds under "steady", and the "accuracy".
    """
    network = _load_network(Path(model_folder))

    def classify(images: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            probabilities = network(torch.as_tensor(images))
        return probabilities.argmax(1).cpu().numpy()

    return time_prediction(classify, test_file)


def export_to_onnx(model_folder: Path, example_images: np.ndarray) -> bytes:
    """Export the rebuilt network to ONNX, a file format that other engines can run.

    Args:
        model_folder: The folder of the saved model.
        example_images: A small batch, on which PyTorch runs the network to record its operations.

    Returns:
        The contents of the ONNX file. Its input is named "images", and takes any batch size.
    """
    file = io.BytesIO()
    torch.onnx.export(
        _load_network(model_folder),
        torch.as_tensor(example_images).float(),
        file,
        dynamo=False,
        input_names=["images"],
        dynamic_axes={"images": [0]},
    )
    return file.getvalue()


class _Classifier(nn.Module):
    """A network together with its preprocessing."""

    def __init__(self, config: dict[str, Any], layers: nn.Sequential) -> None:
        super().__init__()
        self.config = config
        self.layers = layers

    def forward(self, images: Tensor) -> Tensor:
        """Turn images with pixels from 0 to 255 into a probability for each class."""
        return self.layers(preprocess(self.config, images)).softmax(1)


def _load_network(model_folder: Path) -> nn.Module:
    """Read a saved model's config and weights, and build the same network."""
    config = json.loads((model_folder / "config.json").read_text())
    weights = load_file(model_folder / "model.safetensors")
    layers = nn.Sequential()
    for index in range(len(config["model"]["filters"])):
        layers.extend(_build_block(config["model"], weights, index))

    kernel = weights["body.head.output.kernel"]
    output = nn.Linear(*kernel.shape)
    output.load_state_dict({"weight": kernel.T, "bias": weights["body.head.output.bias"]})
    layers.extend([ChannelsLastFlatten(), output])
    return _Classifier(config, layers).eval().to(memory_format=torch.channels_last)


def _build_block(
    settings: dict[str, Any], weights: dict[str, Tensor], index: int
) -> list[nn.Module]:
    """Build one convolution, with any pooling, its BatchNorm and its ReLU."""
    block = f"body.blocks.{index}"
    kernel = weights[f"{block}.kernel"]
    stride = settings["stride"] if index == 0 else 1
    poolings = settings["pool_after"].count(index + 1)
    pooling = [nn.MaxPool2d(2**poolings, ceil_mode=True)] if poolings else []
    relu = nn.ReLU(inplace=True)

    norm = nn.BatchNorm2d(kernel.shape[3], settings["batch_norm_epsilon"])
    norm.weight.data = weights[f"{block}.norm.scale"]
    norm.bias.data = weights[f"{block}.norm.bias"]
    norm.running_mean = weights[f"{block}.norm.mean"]
    norm.running_var = weights[f"{block}.norm.var"]
    gain = norm.weight.data / (norm.running_var + norm.eps).sqrt()

    # Folding moves BatchNorm ahead of the max pooling. A negative gain would then make the pooling
    # pick what was the smallest value, so in that case BatchNorm stays a layer of its own.
    if poolings and not (gain > 0).all():
        conv = _build_convolution(kernel, torch.zeros_like(gain), stride)
        return [conv, *pooling, norm, relu]
    conv = _build_convolution(kernel * gain, norm.bias.data - norm.running_mean * gain, stride)
    return [conv, *pooling, relu]


def _build_convolution(kernel: Tensor, bias: Tensor, stride: int) -> nn.Conv2d:
    """Build a padded convolution from a kernel whose axes are in Flax's order."""
    size, _, inputs, outputs = kernel.shape
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=(size - stride) // 2)
    conv.load_state_dict({"weight": kernel.permute(CONV_AXES_FROM_FLAX), "bias": bias})
    return conv
