"""Trains a benchmark's network with Flax's own ("stock") layers and an Optax optimizer.

It follows Flax's performance guide: the model is split into its structure and its arrays once, and
each step is one call of a compiled function. It starts from the same weights as digits_jax and
takes the same batches, so it shows what the package's own layers and loop add to plain JAX.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from benchmarks.harness.layers import Layer
from benchmarks.harness.workload import EndOfEpoch, Workload

# The state holds the model's arrays at position 0, and the optimizer's at this position.
_OPTIMIZER = 1


def train(workload: Workload, end_of_epoch: EndOfEpoch) -> None:
    """Train the network, and report the end of each epoch so that the epochs can be timed.

    Args:
        workload: The data, layers, starting weights and batches.
        end_of_epoch: Is called after each epoch, with the loss of each of its steps.
    """
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    model = _build_model(workload)
    optimizer = nnx.Optimizer(model, _build_optimizer(workload), wrt=nnx.Param)
    graph, state = nnx.split((model, optimizer))
    train_step = _make_train_step(workload, graph)

    images, labels = workload.load_split("train")
    for batches in workload.epochs():
        if workload.config["optimizer"]["reset_each_epoch"]:
            state[_OPTIMIZER] = jax.tree.map(jnp.zeros_like, state[_OPTIMIZER])
        history = []
        for rows in batches:
            state, metrics = train_step(state, images[rows], labels[rows])
            history.append(metrics)
        end_of_epoch([loss for loss, _accuracy in jax.device_get(history)])


def _make_train_step(workload: Workload, graph: Any) -> Callable[..., tuple[Any, Any]]:
    """Make the compiled function from a state and a batch to a new state, loss and accuracy."""
    penalties = workload.penalty_factors()

    @partial(jax.jit, donate_argnums=0)  # The old state's memory is reused for the new one.
    def train_step(state: Any, images: jax.Array, labels: jax.Array) -> tuple[Any, Any]:
        def loss_fn(model: nnx.Sequential) -> tuple[jax.Array, jax.Array]:
            logits = model(images)
            loss = optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()
            for name, factor in penalties.items():
                kernel = _find_variable(workload, model, name)[...]
                loss += factor * jnp.square(kernel).sum()
            return loss, jnp.mean(logits.argmax(1) == labels)

        model, optimizer = nnx.merge(graph, state)
        metrics, grads = nnx.value_and_grad(loss_fn, has_aux=True)(model)
        optimizer.update(model, grads)
        return nnx.state((model, optimizer)), metrics

    return train_step


def _build_model(workload: Workload) -> nnx.Sequential:
    """Build the workload's network, and give it the workload's starting weights."""
    layers = [_build_layer(layer, workload.config["model"]) for layer in workload.layers]
    model = nnx.Sequential(*layers)
    for name, array in workload.load_weights().items():
        _find_variable(workload, model, name)[...] = jnp.asarray(array)
    return model


def _build_layer(layer: Layer, model_config: dict[str, Any]) -> Callable[..., jax.Array]:
    """Build the Flax layer for one layer's description."""
    inputs = layer["shape"][-1]
    rngs = nnx.Rngs(0)
    match layer["kind"]:
        case "conv":
            kernel_size = (layer["size"], layer["size"])
            return nnx.Conv(inputs, layer["width"], kernel_size, layer["stride"], rngs=rngs)
        case "dense":
            return nnx.Linear(inputs, layer["width"], rngs=rngs)
        case "norm":
            return nnx.BatchNorm(
                inputs,
                momentum=model_config["batch_norm_momentum"],
                epsilon=model_config["batch_norm_epsilon"],
                rngs=rngs,
            )
        case "pool":
            return partial(nnx.max_pool, window_shape=(2, 2), strides=(2, 2), padding="SAME")
        case "relu":
            return nnx.relu
    return lambda x: x.reshape(len(x), -1)


def _find_variable(workload: Workload, model: nnx.Sequential, name: str) -> nnx.Variable:
    """Find one of the model's arrays by its name in the workload, such as "hidden.0.kernel"."""
    layer_name, _, attribute = name.rpartition(".")
    position = [layer["name"] for layer in workload.layers].index(layer_name)
    return getattr(model.layers[position], attribute)


def _build_optimizer(workload: Workload) -> optax.GradientTransformation:
    """Build Adam or SGD, whichever the recipe has."""
    settings = workload.config["optimizer"]
    if "adam" not in settings["name"]:
        return optax.sgd(workload.sgd_learning_rate(), settings["momentum"])
    # `inject_hyperparams` lets epsilon change with the step. Optax counts its steps from 0.
    adam = optax.inject_hyperparams(optax.adam)
    return adam(settings["learning_rate"], eps=lambda count: workload.adam_epsilon(count + 1))
