"""A multilayer perceptron (MLP) in plain NumPy, with its backward pass written by hand.

It is written like the network in the article on SVHN that docs/writeups.md describes, with float64
weights. `numpy_loop.py` trains it.

Every layer has two methods. `forward` computes the output, and keeps what `backward` will need.
`backward` takes `dy`, the gradient of the loss with respect to that output. It stores the gradients
of the layer's own weights in `grads`, and returns the gradient with respect to the input.
"""

from typing import Any

import numpy as np

from benchmarks.harness.workload import Workload

Arrays = dict[str, np.ndarray]  # Weights or their gradients, by name.


class NumpyMLP:
    """The network, with its weights.

    Attributes:
        weights: Every layer's float64 arrays, by name. Training changes them in place.
    """

    def __init__(self, workload: Workload) -> None:
        """Build the network.

        Args:
            workload: Gives the layers, the starting weights and the weight penalty.
        """
        starting_weights = workload.load_weights()
        self.weights = {name: array.astype(np.float64) for name, array in starting_weights.items()}
        self._penalties = workload.penalty_factors()
        self._layers: list[_Dense | _BatchNorm | _Relu] = []
        for layer in workload.layers:
            if layer["kind"] == "dense":
                self._layers.append(_Dense(layer["name"]))
            elif layer["kind"] == "norm":
                self._layers.append(_BatchNorm(layer["name"], workload.config["model"]))
            elif layer["kind"] == "relu":
                self._layers.append(_Relu())
            elif layer["kind"] != "flatten":
                raise ValueError(f"The NumPy network has no {layer['kind']} layer.")

    def logits(self, images: np.ndarray, training: bool = False) -> np.ndarray:
        """Run the forward pass.

        Args:
            images: A batch of preprocessed images.
            training: Whether BatchNorm uses this batch's statistics, and updates its running ones.

        Returns:
            A score for each image and class.
        """
        x = images.reshape(len(images), -1)
        for layer in self._layers:
            x = layer.forward(self.weights, x, training)
        return x

    def loss_and_gradients(self, images: np.ndarray, labels: np.ndarray) -> tuple[float, Arrays]:
        """Run the forward and the backward pass of one training step.

        Args:
            images: A batch of preprocessed images.
            labels: Their classes.

        Returns:
            The cross-entropy plus the weight penalty, and its gradient for each trained array.
        """
        logits = self.logits(images, training=True)
        logits = logits - logits.max(1, keepdims=True)  # So that `exp` can't overflow.
        log_probabilities = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        one_hot = np.eye(logits.shape[1])[labels]
        loss = -(one_hot * log_probabilities).sum() / len(images)

        grads: Arrays = {}
        dy = (np.exp(log_probabilities) - one_hot) / len(images)
        for layer in reversed(self._layers):
            dy = layer.backward(self.weights, grads, dy)
        for name, factor in self._penalties.items():
            loss += factor * np.square(self.weights[name]).sum()
            grads[name] += 2 * factor * self.weights[name]
        return loss, grads


class _Dense:
    """A fully connected layer."""

    def __init__(self, name: str) -> None:
        self.kernel_name = f"{name}.kernel"
        self.bias_name = f"{name}.bias"

    def forward(self, weights: Arrays, x: np.ndarray, training: bool) -> np.ndarray:
        """Multiply by the kernel, and add the bias."""
        self.inputs = x
        return x @ weights[self.kernel_name] + weights[self.bias_name]

    def backward(self, weights: Arrays, grads: Arrays, dy: np.ndarray) -> np.ndarray:
        """Store the kernel's and the bias's gradients, and return the input's."""
        grads[self.kernel_name] = self.inputs.T @ dy
        grads[self.bias_name] = dy.sum(0)
        return dy @ weights[self.kernel_name].T


class _Relu:
    """The activation that sets negative values to zero."""

    def forward(self, weights: Arrays, x: np.ndarray, training: bool) -> np.ndarray:
        """Keep the positive values."""
        self.is_positive = x > 0
        return x * self.is_positive

    def backward(self, weights: Arrays, grads: Arrays, dy: np.ndarray) -> np.ndarray:
        """Pass the gradient on where the input was positive."""
        return dy * self.is_positive


class _BatchNorm:
    """Batch normalisation, which gives each feature a mean of 0 and a variance of 1."""

    def __init__(self, name: str, model_config: dict[str, Any]) -> None:
        self.scale_name = f"{name}.scale"
        self.bias_name = f"{name}.bias"
        self.mean_name = f"{name}.mean"
        self.variance_name = f"{name}.var"
        self.momentum = model_config["batch_norm_momentum"]
        self.epsilon = model_config["batch_norm_epsilon"]

    def forward(self, weights: Arrays, x: np.ndarray, training: bool) -> np.ndarray:
        """Normalise each feature, and then apply the learned scale and bias."""
        if training:
            mean = x.mean(0)
            variance = x.var(0)
            for name, value in ((self.mean_name, mean), (self.variance_name, variance)):
                weights[name] = self.momentum * weights[name] + (1 - self.momentum) * value
        else:
            mean = weights[self.mean_name]
            variance = weights[self.variance_name]
        self.deviation = np.sqrt(variance + self.epsilon)
        self.normalised = (x - mean) / self.deviation
        return self.normalised * weights[self.scale_name] + weights[self.bias_name]

    def backward(self, weights: Arrays, grads: Arrays, dy: np.ndarray) -> np.ndarray:
        """Store the scale's and the bias's gradients, and return the input's."""
        grads[self.scale_name] = (dy * self.normalised).sum(0)
        grads[self.bias_name] = dy.sum(0)
        # Each input also moves the batch's mean and variance, which takes this much back.
        through_statistics = grads[self.bias_name] + self.normalised * grads[self.scale_name]
        centred = dy - through_statistics / len(dy)
        return centred * weights[self.scale_name] / self.deviation
