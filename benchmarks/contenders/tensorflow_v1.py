"""TensorFlow's `compat.v1` graph and session, as in the MNIST write-up."""

import tensorflow.compat.v1 as tf

from benchmarks.work import EndOfEpoch, Work


def train(work: Work, end_of_epoch: EndOfEpoch, log: bool = False) -> None:
    """With `log`, the batch's loss and accuracy each take a further call, as in the write-up."""
    images, labels = work.split("train")
    with tf.Graph().as_default(), tf.Session() as session:
        weights = {name: tf.Variable(array) for name, array in work.weights().items()}
        inputs = tf.placeholder(tf.float32, (None, *images.shape[1:]))
        targets = tf.placeholder(tf.int64, (None,))
        x = inputs
        for layer in work.layers:
            kernel, bias = (weights.get(f"{layer['name']}.{part}") for part in ("kernel", "bias"))
            match layer["kind"]:
                case "conv":
                    x = tf.nn.bias_add(tf.nn.conv2d(x, kernel, layer["stride"], "SAME"), bias)
                case "dense":
                    x = tf.nn.bias_add(x @ kernel, bias)
                case "pool":
                    x = tf.nn.max_pool2d(x, 2, 2, "SAME")
                case "relu":
                    x = tf.nn.relu(x)
                case "flatten":
                    x = tf.reshape(x, (-1, int(x.shape[1:].num_elements())))
                case other:
                    raise ValueError(f"The write-up has no {other} layer.")
        loss = tf.losses.sparse_softmax_cross_entropy(targets, x)
        for name, factor in work.penalties().items():
            loss += 2 * factor * tf.nn.l2_loss(weights[name])
        accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(x, 1), targets), tf.float32))
        update = tf.train.AdamOptimizer(work.config["optimizer"]["learning_rate"]).minimize(loss)

        session.run(tf.global_variables_initializer())
        for rows in work.epochs():
            losses = []
            for batch in rows:
                feed = {inputs: images[batch], targets: labels[batch]}
                if log:
                    session.run(update, feed)
                    fetched = [session.run(metric, feed) for metric in (loss, accuracy)]
                else:
                    fetched = session.run([loss, accuracy, update], feed)
                losses.append(fetched[0])
            end_of_epoch(losses)
