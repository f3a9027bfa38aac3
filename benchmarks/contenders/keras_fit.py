"""Keras's `fit` on TensorFlow, fed by `tf.data`."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from benchmarks.work import EndOfEpoch, Layer, Work


def _layer(layer: Layer, work: Work) -> keras.Layer:
    factor, model = work.penalties().get(f"{layer['name']}.kernel"), work.config["model"]
    penalty = {"kernel_regularizer": keras.regularizers.L2(factor) if factor else None}
    match layer["kind"]:
        case "conv":
            return keras.layers.Conv2D(
                layer["width"], layer["size"], layer["stride"], "same", **penalty
            )
        case "dense":
            return keras.layers.Dense(layer["width"], **penalty)
        case "norm":
            momentum, epsilon = model["batch_norm_momentum"], model["batch_norm_epsilon"]
            return keras.layers.BatchNormalization(momentum=momentum, epsilon=epsilon)
        case "pool":
            return keras.layers.MaxPool2D(padding="same")
        case "relu":
            return keras.layers.ReLU()
    return keras.layers.Flatten()


def train(work: Work, end_of_epoch: EndOfEpoch) -> None:
    images, labels = map(tf.constant, work.split("train"))
    weights, settings = work.weights(), work.config["optimizer"]
    model = keras.Sequential(
        [keras.Input(images.shape[1:]), *(_layer(x, work) for x in work.layers)]
    )
    for layer, built in zip(work.layers, model.layers, strict=True):
        names = (f"{layer['name']}.{part}" for part in ("kernel", "scale", "bias", "mean", "var"))
        built.set_weights([weights[name] for name in names if name in weights])
    optimizer = (
        keras.optimizers.Adam(settings["learning_rate"], epsilon=settings["epsilon"])
        if "adam" in settings["name"]
        else keras.optimizers.SGD(work.sgd_rate(), settings["momentum"])
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"])

    class Monitor(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
            self.running_means: list[float] = []
            for velocity in optimizer.momentums if epoch and settings["reset_each_epoch"] else ():
                velocity.assign(tf.zeros_like(velocity))

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            self.running_means.append(logs["loss"])

        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            totals = np.multiply(self.running_means, np.arange(len(self.running_means)) + 1)
            end_of_epoch(np.diff(totals, prepend=0).tolist())

    epochs = list(work.epochs())
    batches = tf.data.Dataset.from_tensor_slices(np.concatenate(epochs))
    batches = batches.map(lambda rows: (tf.gather(images, rows), tf.gather(labels, rows)))
    model.fit(
        batches.prefetch(tf.data.AUTOTUNE),
        epochs=len(epochs),
        steps_per_epoch=len(epochs[0]),
        callbacks=[Monitor()],
        shuffle=False,
        verbose=0,
    )
