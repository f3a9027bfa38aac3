"""The SVHN write-up's loop: the tests' float64 reference, which is written in the same way."""

import numpy as np

from benchmarks.work import EndOfEpoch, Work
from tests.equivalence import reference


def train(work: Work, end_of_epoch: EndOfEpoch, log: bool = False) -> None:
    """With `log`, it is the loop as written: float32 images, and the write-up's log each epoch.

    That log takes a held-out loss from whole training steps, and predicts both splits.
    """
    recipe = "svhn_bn" if work.config["model"]["batch_norm"] else "svhn_mlp"
    network, epochs = reference.Network(recipe, work.weights()), list(work.epochs())
    (images, labels), (test_images, test_labels) = work.split("train"), work.split("test")
    dtype = np.float32 if log else np.float64
    batches = [(images[rows].astype(dtype, copy=False), labels[rows]) for rows in epochs[0]]
    held_out = [
        (test_images[start : start + 1000], test_labels[start : start + 1000])
        for start in range(0, len(test_labels), 1000)
    ]
    rate, history = work.config["optimizer"]["learning_rate"], []
    for losses, _ in reference.train_sgd(network, batches, rate, len(epochs)):
        if log:
            history.append([network.loss_and_gradients(*batch)[0] for batch in held_out])
            history.append(
                [np.mean(network.logits(x).argmax(1) == y) for x, y in batches + held_out]
            )
        end_of_epoch(losses)
