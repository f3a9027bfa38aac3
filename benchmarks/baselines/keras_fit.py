"""Trains a benchmark's network with Keras's `fit`, on TensorFlow and fed by `tf.data`.

It starts from the same weights as digits_jax and takes the same batches, so its losses match.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.harness.layers import Layer
from benchmarks.harness.workload import EndOfEpoch, Workload

# The arrays that a layer may have, in the order in which Keras expects them.
_WEIGHT_ORDER = ("kernel", "scale", "bias", "mean", "var")


def train(workload: Workload, end_of_epoch: EndOfEpoch) -> None:
    """Train the network, and report the end of each epoch so that the epochs can be timed.

    Args:
        workload: The data, layers, starting weights and batches.
        end_of_epoch: Is called after each epoch, with the loss of each of its steps.
    """
    images, labels = map(tf.constant, workload.load_split("train"))
    model = _build_model(workload, images.shape[1:])
    optimizer = _build_optimizer(workload)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"])

    epochs = list(workload.epochs())
    batches = tf.data.Dataset.from_tensor_slices(np.concatenate(epochs))
    batches = batches.map(lambda rows: (tf.gather(images, rows), tf.gather(labels, rows)))
    resets_momentum = workload.config["optimizer"]["reset_each_epoch"]
    model.fit(
        batches.prefetch(tf.data.AUTOTUNE),
        epochs=len(epochs),
        steps_per_epoch=len(epochs[0]),
        callbacks=[_EpochCallback(optimizer, resets_momentum, end_of_epoch)],
        shuffle=False,
        verbose=0,
    )


class _EpochCallback(keras.callbacks.Callback):
    """Reports each epoch's losses and, if the recipe asks, resets the momentum between epochs."""

    def __init__(
        self, optimizer: keras.Optimizer, resets_momentum: bool, end_of_epoch: EndOfEpoch
    ) -> None:
        super().__init__()
        self.optimizer = optimizer
        self.resets_momentum = resets_momentum
        self.end_of_epoch = end_of_epoch
        self.running_means: list[float] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Forget the last epoch's losses, and perhaps its momentum."""
        self.running_means = []
        if epoch > 0 and self.resets_momentum:
            for velocity in self.optimizer.momentums:
                velocity.assign(tf.zeros_like(velocity))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        """Keep the loss that Keras reports, which is the mean over the epoch so far."""
        self.running_means.append(logs["loss"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Recover each step's own loss from the running means, and report them."""
        steps_so_far = np.arange(len(self.running_means)) + 1
        running_totals = np.multiply(self.running_means, steps_so_far)
        self.end_of_epoch(np.diff(running_totals, prepend=0).tolist())


def _build_model(workload: Workload, image_shape: Any) -> keras.Sequential:
    """Build the workload's network, and give it the workload's starting weights."""
    penalties = workload.penalty_factors()
    layers = [keras.Input(image_shape)]
    for layer in workload.layers:
        penalty = penalties.get(f"{layer['name']}.kernel")
        layers.append(_build_layer(layer, workload.config["model"], penalty))
    model = keras.Sequential(layers)

    weights = workload.load_weights()
    for layer, keras_layer in zip(workload.layers, model.layers, strict=True):
        names = [f"{layer['name']}.{part}" for part in _WEIGHT_ORDER]
        keras_layer.set_weights([weights[name] for name in names if name in weights])
    return model


def _build_layer(layer: Layer, model_config: dict[str, Any], penalty: float | None) -> keras.Layer:
    """Build the Keras layer for one layer's description."""
    regularizer = keras.regularizers.L2(penalty) if penalty else None
    match layer["kind"]:
        case "conv":
            return keras.layers.Conv2D(
                layer["width"],
                layer["size"],
                strides=layer["stride"],
                padding="same",
                kernel_regularizer=regularizer,
            )
        case "dense":
            return keras.layers.Dense(layer["width"], kernel_regularizer=regularizer)
        case "norm":
            return keras.layers.BatchNormalization(
                momentum=model_config["batch_norm_momentum"],
                epsilon=model_config["batch_norm_epsilon"],
            )
        case "pool":
            return keras.layers.MaxPool2D(padding="same")
        case "relu":
            return keras.layers.ReLU()
    return keras.layers.Flatten()


def _build_optimizer(workload: Workload) -> keras.Optimizer:
    """Build Adam or SGD, whichever the recipe has."""
    settings = workload.config["optimizer"]
    if "adam" in settings["name"]:
        return keras.optimizers.Adam(settings["learning_rate"], epsilon=settings["epsilon"])
    return keras.optimizers.SGD(workload.sgd_learning_rate(), settings["momentum"])
