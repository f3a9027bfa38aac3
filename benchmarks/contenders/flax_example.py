"""The network and settings of Flax's own MNIST example, on stock layers."""

import time
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from benchmarks.work import Work

_EPOCHS, _BATCH = 10, 128


def recipe(work: Work) -> dict[str, Any]:
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    images, labels = work.array("train_images"), work.array("train_labels")
    began, rngs = time.perf_counter(), nnx.Rngs(work.config["seed"])
    pool = partial(nnx.avg_pool, window_shape=(2, 2), strides=(2, 2))
    graph, params = nnx.split(
        nnx.Sequential(
            *(lambda x: x / 255, nnx.Conv(1, 32, (3, 3), rngs=rngs), nnx.relu, pool),
            *(nnx.Conv(32, 64, (3, 3), rngs=rngs), nnx.relu, pool),
            *(lambda x: x.reshape(len(x), -1), nnx.Linear(7 * 7 * 64, 256, rngs=rngs), nnx.relu),
            nnx.Linear(256, 10, rngs=rngs),
        )
    )
    optimizer = optax.sgd(0.1, 0.9)
    logits = jax.jit(lambda params, x: nnx.merge(graph, params)(x))

    def loss(params: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(logits(params, x), y).mean()

    def step(params: Any, velocity: Any, x: jax.Array, y: jax.Array) -> tuple[Any, Any]:
        updates, velocity = optimizer.update(jax.grad(loss)(params, x, y), velocity)
        return optax.apply_updates(params, updates), velocity

    state = params, optimizer.init(params)
    compiled = (
        jax.jit(step, donate_argnums=(0, 1))
        .lower(*state, images[:_BATCH], labels[:_BATCH])
        .compile()
    )
    ready, rng = time.perf_counter(), np.random.default_rng(work.config["seed"])
    for _ in range(_EPOCHS):
        order = rng.permutation(len(labels))[: len(labels) // _BATCH * _BATCH]
        for rows in order.reshape(-1, _BATCH):
            state = compiled(*state, images[rows], labels[rows])
    params, trained = jax.block_until_ready(state[0]), time.perf_counter()
    blocks = np.array_split(work.array("test_images"), 100)
    predicted = np.concatenate([logits(params, block) for block in blocks]).argmax(1)
    return {
        "compile": ready - began,
        "train": trained - ready,
        "evaluate": time.perf_counter() - trained,
        "accuracy": np.mean(predicted == work.array("test_labels")),
    }
