"""Describes a network as a plain list of layers, from which any framework can build it.

It covers the package's MLP (multilayer perceptron) and CNN (convolutional neural network). Each
layer is a dictionary with these keys:

    kind        "conv", "dense", "norm" (BatchNorm), "pool" (2 x 2 max pooling), "relu" or
                "flatten".
    name        The prefix of its weights' names, or "" if it has no weights.
    shape       The shape of its input for one image, with the channels last.
    width       For "conv" and "dense", the number of filters or outputs.
    products    For "conv" and "dense", the multiplications that it does for one image.
    size        For "conv", the side of the kernel.
    stride      For "conv", the distance between neighbouring windows.
"""

import math
from collections.abc import Sequence
from typing import Any

Layer = dict[str, Any]


def describe_layers(model: dict[str, Any], image_shape: Sequence[int], classes: int) -> list[Layer]:
    """List the layers of an MLP or a CNN.

    Args:
        model: `config.model` as a dictionary. Its name must be "mlp" or "cnn".
        image_shape: The height, width and channels of an image.
        classes: The number of classes.

    Returns:
        The layers, from the input to the output.
    """
    layers: list[Layer] = []
    shape = list(image_shape)
    prefix = ""
    if model["name"] == "cnn":
        layers, shape = _convolution_layers(model, shape)
        prefix = "head."  # A CNN ends in an MLP, which it calls its head.
    layers.append(_layer("flatten", shape))
    return layers + _dense_layers(model, math.prod(shape), classes, prefix)


def _convolution_layers(model: dict[str, Any], shape: list[int]) -> tuple[list[Layer], list[int]]:
    """List a CNN's layers up to its last pooling and ReLU, and give the shape that they leave."""
    size = model["kernel_size"]
    stride = model["stride"]
    layers = []
    for index, width in enumerate(model["filters"]):
        convolved = _downsample(shape, stride, width)
        conv = _layer("conv", shape, f"convolutions.{index}", width=width, size=size, stride=stride)
        conv["products"] = math.prod(convolved) * size**2 * shape[2]
        layers.append(conv)
        if model["batch_norm"]:
            layers.append(_layer("norm", convolved, f"norms.{index}"))
        layers.append(_layer("pool", convolved))
        shape = _downsample(convolved, 2, width)
        layers.append(_layer("relu", shape))
    return layers, shape


def _dense_layers(model: dict[str, Any], inputs: int, classes: int, prefix: str) -> list[Layer]:
    """List the hidden layers and the output layer of an MLP."""
    layers = []
    for index, width in enumerate(model["hidden_sizes"]):
        layers.append(_dense(f"{prefix}hidden.{index}", inputs, width))
        if model["batch_norm"]:
            layers.append(_layer("norm", [width], f"{prefix}norms.{index}"))
        if model["hidden_activation"] == "relu":
            layers.append(_layer("relu", [width]))
        inputs = width
    layers.append(_dense(f"{prefix}output", inputs, classes))
    return layers


def _downsample(shape: list[int], factor: int, channels: int) -> list[int]:
    """Give an image's shape after its height and width are divided by `factor`, rounding up."""
    return [math.ceil(shape[0] / factor), math.ceil(shape[1] / factor), channels]


def _dense(name: str, inputs: int, outputs: int) -> Layer:
    """Describe a fully connected layer."""
    return _layer("dense", [inputs], name, width=outputs, products=inputs * outputs)


def _layer(kind: str, shape: list[int], name: str = "", **fields: int) -> Layer:
    """Describe any one layer."""
    return {"kind": kind, "name": name, "shape": shape, **fields}
