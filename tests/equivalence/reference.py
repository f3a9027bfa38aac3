"""The write-ups' networks and optimizers in float64 NumPy, with their own backward passes.

Nothing here comes from the package or its configs: the settings are the write-ups' own.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Layer:
    """`forward` keeps what `backward` needs. `backward` fills `grads` and returns d/dx."""

    def __init__(self, name=""):
        self.kernel, self.bias, self.scale = f"{name}.kernel", f"{name}.bias", f"{name}.scale"
        self.mean, self.var = f"{name}.mean", f"{name}.var"


class Dense(Layer):
    def forward(self, weights, x, training):
        self.shape, self.x = x.shape, x.reshape(len(x), -1)
        return self.x @ weights[self.kernel] + weights[self.bias]

    def backward(self, weights, grads, dy):
        grads[self.kernel], grads[self.bias] = self.x.T @ dy, dy.sum(0)
        return (dy @ weights[self.kernel].T).reshape(self.shape)


class Relu(Layer):
    def forward(self, weights, x, training):
        self.on = x > 0
        return x * self.on

    def backward(self, weights, grads, dy):
        return dy * self.on


class BatchNorm(Layer):
    def forward(self, weights, x, training):
        mean, var = (x.mean(0), x.var(0)) if training else (weights[self.mean], weights[self.var])
        if training:
            weights[self.mean] = 0.9 * weights[self.mean] + 0.1 * mean
            weights[self.var] = 0.9 * weights[self.var] + 0.1 * var
        self.sd = np.sqrt(var + 1e-6)
        self.unit = (x - mean) / self.sd
        return self.unit * weights[self.scale] + weights[self.bias]

    def backward(self, weights, grads, dy):
        grads[self.scale], grads[self.bias] = (dy * self.unit).sum(0), dy.sum(0)
        centred = dy - (grads[self.bias] + self.unit * grads[self.scale]) / len(dy)
        return centred * weights[self.scale] / self.sd


class Windowed(Layer):
    """Square windows at stride 2, with TensorFlow's SAME padding."""

    def windows(self, x, size, fill):
        self.side = x.shape[1]
        missing = max((-(-self.side // 2) - 1) * 2 + size - self.side, 0)
        self.before = missing // 2
        margin = (self.before, missing - self.before)
        padded = np.pad(x, ((0, 0), margin, margin, (0, 0)), constant_values=fill)
        self.padded_shape = padded.shape
        return sliding_window_view(padded, (size, size), (1, 2))[:, ::2, ::2]

    def gather_back(self, d_windows):
        dx, span = np.zeros(self.padded_shape), 2 * d_windows.shape[1]
        for i, j in np.ndindex(d_windows.shape[-2:]):
            dx[:, i : i + span : 2, j : j + span : 2] += d_windows[..., i, j]
        inside = slice(self.before, self.before + self.side)
        return dx[:, inside, inside]


class Conv(Windowed):
    def forward(self, weights, x, training):
        self.x = self.windows(x, 5, 0)
        return np.einsum("nyxcij,ijco->nyxo", self.x, weights[self.kernel]) + weights[self.bias]

    def backward(self, weights, grads, dy):
        grads[self.kernel] = np.einsum("nyxcij,nyxo->ijco", self.x, dy, optimize=True)
        grads[self.bias] = dy.sum((0, 1, 2))
        kernel = weights[self.kernel]
        return self.gather_back(np.einsum("nyxo,ijco->nyxcij", dy, kernel, optimize=True))


class MaxPool(Windowed):
    def forward(self, weights, x, training):
        windows = self.windows(x, 2, -np.inf)
        windows = windows.reshape(*windows.shape[:4], 4)
        self.first_maximum = windows.argmax(-1)
        return windows.max(-1)

    def backward(self, weights, grads, dy):
        return self.gather_back(
            (np.eye(4)[self.first_maximum] * dy[..., None]).reshape(*dy.shape, 2, 2)
        )


def _stage(number):
    return [Conv(f"convolutions.{number}"), MaxPool(), Relu()]


def _hidden(number, normed=False):
    return [Dense(f"hidden.{number}"), *([BatchNorm(f"norms.{number}")] if normed else []), Relu()]


LAYERS = {
    "mnist_dnn": lambda: [*_hidden(0), Dense("output")],
    "mnist_cnn": lambda: [*_stage(0), Dense("head.hidden.0"), Dense("head.output")],
    "mnist_deep_cnn": lambda: [
        *_stage(0),
        *_stage(1),
        Dense("head.hidden.0"),
        Relu(),
        Dense("head.output"),
    ],
    "svhn_mlp": lambda: [*_hidden(0), *_hidden(1), Dense("output")],
    "svhn_bn": lambda: [*_hidden(0, True), *_hidden(1, True), Dense("output")],
}


class Network:
    def __init__(self, recipe, weights, strength=None):
        self.layers, self.on_mnist = LAYERS[recipe](), recipe.startswith("mnist")
        self.weights = {name: np.array(array, np.float64) for name, array in weights.items()}
        published = 0.3 if self.on_mnist else 1e-4 if recipe == "svhn_bn" else 0
        self.strength = published if strength is None else strength

    def inputs(self, training_images):
        x = training_images.astype(np.float64)
        return x if self.on_mnist else (x - x.mean(0)) / 255

    def logits(self, x, training=False):
        for layer in self.layers:
            x = layer.forward(self.weights, x, training)
        return x

    def loss_and_gradients(self, x, labels):
        logits = self.logits(x, training=True)
        logits = logits - logits.max(1, keepdims=True)
        log_p = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        truth = np.eye(logits.shape[1])[labels]
        loss, dy, grads = -(truth * log_p).sum() / len(x), (np.exp(log_p) - truth) / len(x), {}
        for layer in reversed(self.layers):
            dy = layer.backward(self.weights, grads, dy)
        dense = [layer.kernel for layer in self.layers if isinstance(layer, Dense)]
        for name in dense if self.on_mnist else dense[:1]:
            kernel = self.weights[name]
            factor = self.strength / (kernel.size if self.on_mnist else 2 * len(x))
            loss += factor * np.square(kernel).sum()
            grads[name] += 2 * factor * kernel
        return loss, grads


def train_adam(network, batches, rate=1e-3):
    """TensorFlow's Adam. Returns each step's loss."""
    first, second, losses = {}, {}, []
    for t, batch in enumerate(batches, 1):
        loss, grads = network.loss_and_gradients(*batch)
        losses.append(loss)
        corrected = rate * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        for name, grad in grads.items():
            first[name] = 0.9 * first.get(name, 0) + 0.1 * grad
            second[name] = 0.999 * second.get(name, 0) + 0.001 * grad**2
            network.weights[name] -= corrected * first[name] / (np.sqrt(second[name]) + 1e-8)
    return losses


def next_rate(rate, epoch_losses):
    rose = len(epoch_losses) > 2 and epoch_losses[-1] > epoch_losses[-2]
    return rate / 10 if rose and rate >= 1e-4 else rate


def train_sgd(network, batches, rate, epochs):
    """Dampened momentum, reset every epoch. Yields each epoch's losses and rate."""
    epoch_losses = []
    for _ in range(epochs):
        rate, velocity, losses = next_rate(rate, epoch_losses), {}, []
        for batch in batches:
            loss, grads = network.loss_and_gradients(*batch)
            losses.append(loss)
            for name, grad in grads.items():
                velocity[name] = 0.5 * velocity.get(name, 0) + 0.5 * grad
                network.weights[name] -= rate * velocity[name]
        epoch_losses.append(np.mean(losses))
        yield losses, rate
