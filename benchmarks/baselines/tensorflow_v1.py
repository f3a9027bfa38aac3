"""Trains a benchmark's network in the style of TensorFlow 1, as the MNIST write-up does.

The write-up is an article on classifying MNIST's digits, which docs/writeups.md describes. In this
style, a program first builds a graph of operations. A `Session` then runs parts of the graph, with
each batch fed into its placeholders.
"""

import tensorflow.compat.v1 as tf

from benchmarks.harness.layers import Layer
from benchmarks.harness.workload import EndOfEpoch, Workload


def train(workload: Workload, end_of_epoch: EndOfEpoch, log: bool = False) -> None:
    """Train the network, and report the end of each epoch so that the epochs can be timed.

    Args:
        workload: The data, layers, starting weights and batches.
        end_of_epoch: Is called after each epoch, with the loss of each of its steps.
        log: Whether to compute each batch's loss and accuracy in two further calls after its
            update, as the write-up does. Otherwise one call does all three.
    """
    images, labels = workload.load_split("train")
    with tf.Graph().as_default(), tf.Session() as session:
        weights = {name: tf.Variable(array) for name, array in workload.load_weights().items()}
        inputs = tf.placeholder(tf.float32, (None, *images.shape[1:]))
        targets = tf.placeholder(tf.int64, (None,))
        logits = inputs
        for layer in workload.layers:
            logits = _apply_layer(layer, weights, logits)

        loss = tf.losses.sparse_softmax_cross_entropy(targets, logits)
        for name, factor in workload.penalty_factors().items():
            loss += 2 * factor * tf.nn.l2_loss(weights[name])  # That is half the sum of squares.
        is_right = tf.equal(tf.argmax(logits, 1), targets)
        accuracy = tf.reduce_mean(tf.cast(is_right, tf.float32))
        optimizer = tf.train.AdamOptimizer(workload.config["optimizer"]["learning_rate"])
        update = optimizer.minimize(loss)

        session.run(tf.global_variables_initializer())
        for batches in workload.epochs():
            losses = []
            for rows in batches:
                feed = {inputs: images[rows], targets: labels[rows]}
                if log:
                    session.run(update, feed)
                    batch_loss = session.run(loss, feed)
                    session.run(accuracy, feed)
                else:
                    batch_loss, _, _ = session.run([loss, accuracy, update], feed)
                losses.append(batch_loss)
            end_of_epoch(losses)


def _apply_layer(layer: Layer, weights: dict[str, tf.Variable], x: tf.Tensor) -> tf.Tensor:
    """Add one layer's operations to the graph, and return its output."""
    kernel = weights.get(f"{layer['name']}.kernel")
    bias = weights.get(f"{layer['name']}.bias")
    match layer["kind"]:
        case "conv":
            return tf.nn.bias_add(tf.nn.conv2d(x, kernel, layer["stride"], "SAME"), bias)
        case "dense":
            return tf.nn.bias_add(x @ kernel, bias)
        case "pool":
            return tf.nn.max_pool2d(x, ksize=2, strides=2, padding="SAME")
        case "relu":
            return tf.nn.relu(x)
        case "flatten":
            features = int(x.shape[1:].num_elements())
            return tf.reshape(x, (-1, features))
    raise ValueError(f"The write-up has no {layer['kind']} layer.")
