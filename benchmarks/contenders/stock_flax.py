"""Flax's own layers and Optax, a jitted step at a time, as Flax's performance guide has it."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from benchmarks.work import EndOfEpoch, Layer, Work


def _layer(layer: Layer, model: dict[str, Any]) -> Any:
    inputs, rngs = layer["shape"][-1], nnx.Rngs(0)
    match layer["kind"]:
        case "conv":
            return nnx.Conv(
                inputs, layer["width"], (layer["size"],) * 2, layer["stride"], rngs=rngs
            )
        case "dense":
            return nnx.Linear(inputs, layer["width"], rngs=rngs)
        case "norm":
            momentum, epsilon = model["batch_norm_momentum"], model["batch_norm_epsilon"]
            return nnx.BatchNorm(inputs, momentum=momentum, epsilon=epsilon, rngs=rngs)
        case "pool":
            return partial(nnx.max_pool, window_shape=(2, 2), strides=(2, 2), padding="SAME")
        case "relu":
            return nnx.relu
    return lambda x: x.reshape(len(x), -1)


def train(work: Work, end_of_epoch: EndOfEpoch) -> None:
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    settings, positions = (
        work.config["optimizer"],
        {x["name"]: i for i, x in enumerate(work.layers)},
    )
    model = nnx.Sequential(*(_layer(layer, work.config["model"]) for layer in work.layers))

    def variable(model: nnx.Sequential, name: str) -> nnx.Variable:
        layer, _, part = name.rpartition(".")
        return getattr(model.layers[positions[layer]], part)

    for name, array in work.weights().items():
        variable(model, name)[...] = jnp.asarray(array)
    transformation = (
        optax.inject_hyperparams(optax.adam)(
            settings["learning_rate"], eps=lambda count: work.epsilon(count + 1)
        )
        if "adam" in settings["name"]
        else optax.sgd(work.sgd_rate(), settings["momentum"])
    )
    graph, state = nnx.split((model, nnx.Optimizer(model, transformation, wrt=nnx.Param)))
    penalties = work.penalties()

    @partial(jax.jit, donate_argnums=0)
    def step(state: Any, x: jax.Array, y: jax.Array) -> tuple[Any, Any]:
        def objective(model: nnx.Sequential) -> tuple[jax.Array, jax.Array]:
            logits = model(x)
            loss = optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()
            for name, factor in penalties.items():
                loss += factor * jnp.square(variable(model, name)[...]).sum()
            return loss, jnp.mean(logits.argmax(1) == y)

        model, optimizer = nnx.merge(graph, state)
        metrics, grads = nnx.value_and_grad(objective, has_aux=True)(model)
        optimizer.update(model, grads)
        return nnx.state((model, optimizer)), metrics

    images, labels = work.split("train")
    for rows in work.epochs():
        if settings["reset_each_epoch"]:
            state[1] = jax.tree.map(jnp.zeros_like, state[1])
        history = []
        for batch in rows:
            state, metrics = step(state, images[batch], labels[batch])
            history.append(metrics)
        end_of_epoch([loss for loss, _ in jax.device_get(history)])
