"""A piece of work in a form that no framework owns: data, layers, weights and batches."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

EndOfEpoch = Callable[[Sequence[float]], None]  # Receives the epoch's losses.
Layer = dict[str, Any]  # Its `kind`, the `name` of its weights, and the `shape` of its input.


@dataclass(frozen=True)
class Work:
    folder: Path
    config: dict[str, Any]
    layers: list[Layer]

    @classmethod
    def load(cls, folder: str | Path) -> "Work":
        return cls(Path(folder), **json.loads(Path(folder, "work.json").read_text()))

    def array(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")

    def weights(self) -> dict[str, np.ndarray]:
        """Our own starting weights, in Flax's layouts."""
        with np.load(self.folder / "weights.npz") as arrays:
            return dict(arrays)

    def split(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Preprocessed float32 images, channels last, and their labels."""
        black, white = self.config["preprocess"]["pixel_range"]
        images = self.array(f"{name}_images").astype(np.float32, copy=False)
        images *= (white - black) / 255
        if self.config["preprocess"]["centre"] == "training_mean":
            images -= self.array("mean").reshape(images.shape[1:]) - black
        elif black:
            images += black
        return images, self.array(f"{name}_labels").astype(np.int64)

    def epochs(self) -> Iterator[np.ndarray]:
        """Each epoch's batches, as row numbers of shape (steps, batch size)."""
        rows = self.array("rows")
        return (rows[epoch % len(rows)] for epoch in range(int(self.config["train"]["epochs"])))

    def penalties(self) -> dict[str, float]:
        """The factor on each penalised kernel's sum of squares."""
        penalty, weights = self.config["penalty"], self.weights()
        kernels = [f"{layer['name']}.kernel" for layer in self.layers if "products" in layer]
        if not penalty["strength"]:
            return {}
        if penalty["name"] == "first_kernel_l2":
            return {kernels[0]: penalty["strength"] / (2 * self.config["train"]["batch_size"])}
        return {k: penalty["strength"] / weights[k].size for k in kernels if weights[k].ndim == 2}

    def sgd_rate(self) -> float:
        """From a velocity of 0, dampened momentum is the usual kind at a lower rate."""
        optimizer = self.config["optimizer"]
        dampening = optimizer["momentum"] if optimizer["name"] == "dampened_sgd" else 0
        return optimizer["learning_rate"] * (1 - dampening)

    def epsilon(self, step: Any) -> Any:
        """The epsilon that makes the usual Adam equal the recipe's, at a step counted from 1."""
        optimizer = self.config["optimizer"]
        early = optimizer["name"] == "tensorflow_adam"
        return optimizer["epsilon"] / (1 - early * optimizer["beta2"] ** step) ** 0.5

    def flops_per_step(self) -> int:
        """A forward and two backward products a layer. The first layer needs one fewer."""
        products = [layer["products"] for layer in self.layers if "products" in layer]
        return 2 * self.config["train"]["batch_size"] * (3 * sum(products) - products[0])


def describe_layers(model: dict[str, Any], shape: Sequence[int], classes: int) -> list[Layer]:
    """The built-in MLP or CNN of `config.model`, a layer at a time."""
    layers: list[Layer] = []
    shape, head = list(shape), "head." if model["name"] == "cnn" else ""

    def add(kind: str, name: str = "", **fields: Any) -> None:
        layers.append({"kind": kind, "name": name, "shape": shape, **fields})

    for index, width in enumerate(model["filters"] if head else ()):
        size, stride = model["kernel_size"], model["stride"]
        out = [math.ceil(shape[0] / stride), math.ceil(shape[1] / stride), width]
        products = math.prod(out) * size**2 * shape[2]
        add(
            "conv",
            f"convolutions.{index}",
            width=width,
            size=size,
            stride=stride,
            products=products,
        )
        shape = out
        if model["batch_norm"]:
            add("norm", f"norms.{index}")
        add("pool")
        shape = [math.ceil(shape[0] / 2), math.ceil(shape[1] / 2), width]
        add("relu")
    add("flatten")
    shape = [math.prod(shape)]
    for index, width in enumerate(model["hidden_sizes"]):
        add("dense", f"{head}hidden.{index}", width=width, products=shape[0] * width)
        shape = [width]
        if model["batch_norm"]:
            add("norm", f"{head}norms.{index}")
        if model["hidden_activation"] == "relu":
            add("relu")
    add("dense", f"{head}output", width=classes, products=shape[0] * classes)
    return layers
