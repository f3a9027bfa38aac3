"""Trains a benchmark's MLP in plain NumPy, as the SVHN write-up does.

The write-up is an article on classifying SVHN's house numbers, which docs/writeups.md describes.
Its optimizer is SGD with dampened momentum, and its batches are the same in every epoch.
"""

import numpy as np

from benchmarks.baselines import plateau
from benchmarks.baselines.numpy_mlp import NumpyMLP
from benchmarks.harness.workload import EndOfEpoch, Workload

Batch = tuple[np.ndarray, np.ndarray]  # Images and their labels.

_TEST_BATCH_SIZE = 1000


def train(workload: Workload, end_of_epoch: EndOfEpoch, log: bool = False) -> None:
    """Train the network, and report the end of each epoch so that the epochs can be timed.

    Args:
        workload: The data, layers, starting weights and batches.
        end_of_epoch: Is called after each epoch, with the loss of each of its steps.
        log: Whether to run the loop exactly as the write-up has it: with float32 images, and with
            the work of its log after each epoch. Otherwise the images are float64.
    """
    network = NumpyMLP(workload)
    epochs = list(workload.epochs())
    images, labels = workload.load_split("train")
    dtype = np.float32 if log else np.float64
    batches = [(images[rows].astype(dtype, copy=False), labels[rows]) for rows in epochs[0]]
    test_batches = _load_test_batches(workload)

    learning_rate = workload.config["optimizer"]["learning_rate"]
    momentum = workload.config["optimizer"]["momentum"]
    epoch_losses: list[float] = []
    for _ in epochs:
        if plateau.should_lower_rate(learning_rate, epoch_losses):
            learning_rate /= plateau.RATE_DIVISOR
        losses = _train_epoch(network, batches, learning_rate, momentum)
        epoch_losses.append(float(np.mean(losses)))
        if log:
            _compute_log(network, batches, test_batches)  # Only its time matters here.
        end_of_epoch(losses)


def _load_test_batches(workload: Workload) -> list[Batch]:
    """Cut the test split into batches."""
    images, labels = workload.load_split("test")
    batches = []
    for first in range(0, len(labels), _TEST_BATCH_SIZE):
        rows = slice(first, first + _TEST_BATCH_SIZE)
        batches.append((images[rows], labels[rows]))
    return batches


def _train_epoch(
    network: NumpyMLP, batches: list[Batch], learning_rate: float, momentum: float
) -> list[float]:
    """Take one step for each batch, starting with no momentum, and return the steps' losses."""
    velocities: dict[str, np.ndarray] = {}
    losses = []
    for images, labels in batches:
        loss, grads = network.loss_and_gradients(images, labels)
        losses.append(loss)
        for name, grad in grads.items():
            velocities[name] = momentum * velocities.get(name, 0) + (1 - momentum) * grad
            network.weights[name] -= learning_rate * velocities[name]
    return losses


def _compute_log(
    network: NumpyMLP, train_batches: list[Batch], test_batches: list[Batch]
) -> tuple[list[float], list[float]]:
    """Compute what the write-up logs: each test batch's loss, and every batch's accuracy."""
    # The write-up takes these losses from whole training steps, with gradients that it never uses.
    test_losses = [network.loss_and_gradients(*batch)[0] for batch in test_batches]
    accuracies = []
    for images, labels in train_batches + test_batches:
        accuracies.append(np.mean(network.logits(images).argmax(1) == labels))
    return test_losses, accuracies
