"""A workload: the data, layers, starting weights and batches that every timed program shares.

A workload is a folder of NumPy and JSON files, which `prepare.py` writes. Any framework can read
it, so every program does exactly the same work. This module imports nothing from digits_jax, or a
PyTorch baseline would pay for importing JAX.

A reader's images are lines, each with its own width. So its workload has these arrays instead of
images and labels, where SPLIT is a name such as "train":

    SPLIT_columns   The columns of all the lines, one after another: (columns, height, channels).
    SPLIT_widths    How many of those columns each line has.
    SPLIT_codes     A row for each label: its characters' places in the alphabet, from 1, then
    zeros. alphabet        The characters. batches         The positions in the training split of
    each step's lines: (steps, batch). batch_widths    The width that each step's batch is padded
    to.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.layers import Layer

DESCRIPTION_FILE = "workload.json"

# What a baseline's `train` function calls after each epoch, with the loss of each of its steps.
EndOfEpoch = Callable[[Sequence[float]], None]


@dataclass(frozen=True)
class Workload:
    """Reads the files of one workload.

    Attributes:
        folder: The folder that holds the files.
        config: The recipe's config, as nested dictionaries.
        layers: The network's layers. It is empty unless the model is the plain MLP or CNN, and
            only those two have starting weights.
    """

    folder: Path
    config: dict[str, Any]
    layers: list[Layer]

    @classmethod
    def load(cls, folder: str | Path) -> "Workload":
        """Open a workload. Its arrays are read only when they are asked for.

        Args:
            folder: The folder that the workload was written to.

        Returns:
            The workload.
        """
        description = json.loads(Path(folder, DESCRIPTION_FILE).read_text())
        return cls(Path(folder), description["config"], description["layers"])

    def load_array(self, name: str) -> np.ndarray:
        """Read one array exactly as it was stored.

        Args:
            name: The array's name, such as "train_images" or "test_labels".

        Returns:
            The array.
        """
        return np.load(self.folder / f"{name}.npy")

    def load_weights(self) -> dict[str, np.ndarray]:
        """Return the weights that digits_jax starts from, by name, with axes in Flax's order."""
        with np.load(self.folder / "weights.npz") as arrays:
            return dict(arrays)

    def load_split(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Read a split, and scale and centre its pixels as the recipe asks.

        Args:
            name: "train" or "test".

        Returns:
            Float32 images of shape (images, height, width, channels), and their labels.
        """
        black, white = self.config["preprocess"]["pixel_range"]
        images = self.load_array(f"{name}_images").astype(np.float32, copy=False)
        images *= (white - black) / 255
        if self.config["preprocess"]["centre"] == "training_mean":
            # Adding `black` and subtracting the mean take one pass over the images.
            images -= self.load_array("mean").reshape(images.shape[1:]) - black
        elif black:
            images += black
        return images, self.load_array(f"{name}_labels").astype(np.int64)

    def epochs(self) -> Iterator[np.ndarray]:
        """Give each epoch's batches, as positions in the training split, shaped (steps, batch)."""
        stored = self.load_array("batches")
        count = int(self.config["train"]["epochs"])
        # If all the epochs have the same batches, only one epoch is stored.
        return (stored[epoch % len(stored)] for epoch in range(count))

    def penalty_factors(self) -> dict[str, float]:
        """Express the recipe's weight penalty in a way that every framework can apply.

        Returns:
            A factor for each penalised kernel, by its name. The loss gains that factor times the
            sum of the kernel's squares.
        """
        penalty = self.config["penalty"]
        strength = penalty["strength"]
        if not strength:
            return {}
        kernels = [f"{layer['name']}.kernel" for layer in self.layers if "products" in layer]
        if penalty["name"] == "first_kernel_l2":
            return {kernels[0]: strength / (2 * self.config["train"]["batch_size"])}
        # The other penalty is on the mean square of each dense layer's kernel.
        weights = self.load_weights()
        dense_kernels = [name for name in kernels if weights[name].ndim == 2]
        return {name: strength / weights[name].size for name in dense_kernels}

    def sgd_learning_rate(self) -> float:
        """Find the learning rate at which ordinary SGD with momentum equals the recipe's SGD.

        Dampened momentum multiplies each gradient by (1 - momentum). Since the velocity starts at
        zero, that is the same as multiplying the learning rate by it.

        Returns:
            The learning rate.
        """
        optimizer = self.config["optimizer"]
        dampening = optimizer["momentum"] if optimizer["name"] == "dampened_sgd" else 0
        return optimizer["learning_rate"] * (1 - dampening)

    def adam_epsilon(self, step: Any) -> Any:
        """Find the epsilon at which ordinary Adam equals the recipe's Adam.

        TensorFlow's Adam adds epsilon before its bias correction, where others add it afterwards.
        That is the same as a larger epsilon in the early steps.

        Args:
            step: The step, counted from 1. It may be a number or a JAX array.

        Returns:
            The epsilon for that step.
        """
        optimizer = self.config["optimizer"]
        if optimizer["name"] != "tensorflow_adam":
            return optimizer["epsilon"]
        return optimizer["epsilon"] / (1 - optimizer["beta2"] ** step) ** 0.5

    def flops_per_step(self) -> int:
        """Count the floating-point operations in the matrix products of one training step.

        A layer takes three products of the same size: one for its output, one for its kernel's
        gradient and one for its input's gradient. The first layer doesn't need the last of these.

        Returns:
            The number of multiplications and additions.
        """
        products = [layer["products"] for layer in self.layers if "products" in layer]
        multiplications = 3 * sum(products) - products[0]
        return 2 * self.config["train"]["batch_size"] * multiplications
