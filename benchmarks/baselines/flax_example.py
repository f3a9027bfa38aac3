"""The network and the settings of the MNIST example that comes with Flax, on Flax's own layers.

It shows how long a typical first JAX program takes to reach a good accuracy.
"""

import time
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from benchmarks.harness.workload import Workload

_EPOCHS = 10
_BATCH_SIZE = 128
_LEARNING_RATE = 0.1
_MOMENTUM = 0.9
_TEST_BATCHES = 100


def run_recipe(workload: Workload) -> dict[str, Any]:
    """Train the example's network on MNIST, and score it on the test split.

    Args:
        workload: The data. Of its config, only the seed is used.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy".
    """
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    images = workload.load_array("train_images")
    labels = workload.load_array("train_labels")
    seed = workload.config["seed"]

    start = time.perf_counter()
    graph, params = nnx.split(_build_network(nnx.Rngs(seed)))
    optimizer = optax.sgd(_LEARNING_RATE, _MOMENTUM)

    @jax.jit
    def forward(params: Any, x: jax.Array) -> jax.Array:
        return nnx.merge(graph, params)(x)

    def loss_fn(params: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(forward(params, x), y).mean()

    @partial(jax.jit, donate_argnums=(0, 1))
    def train_step(params: Any, velocity: Any, x: jax.Array, y: jax.Array) -> tuple[Any, Any]:
        grads = jax.grad(loss_fn)(params, x, y)
        updates, velocity = optimizer.update(grads, velocity)
        return optax.apply_updates(params, updates), velocity

    # Compile ahead of the first step, so that compiling and training are timed apart.
    velocity = optimizer.init(params)
    lowered = train_step.lower(params, velocity, images[:_BATCH_SIZE], labels[:_BATCH_SIZE])
    compiled_step = lowered.compile()
    compiled_at = time.perf_counter()

    rng = np.random.default_rng(seed)
    for _ in range(_EPOCHS):
        for batch in _shuffle_into_batches(rng, len(labels)):
            params, velocity = compiled_step(params, velocity, images[batch], labels[batch])
    jax.block_until_ready(params)
    trained_at = time.perf_counter()

    test_batches = np.array_split(workload.load_array("test_images"), _TEST_BATCHES)
    predicted = np.concatenate([forward(params, batch) for batch in test_batches]).argmax(1)
    return {
        "compile": compiled_at - start,
        "train": trained_at - compiled_at,
        "evaluate": time.perf_counter() - trained_at,
        "accuracy": np.mean(predicted == workload.load_array("test_labels")),
    }


def _build_network(rngs: nnx.Rngs) -> nnx.Sequential:
    """Build two convolutions with average pooling, followed by two dense layers."""
    pool = partial(nnx.avg_pool, window_shape=(2, 2), strides=(2, 2))
    return nnx.Sequential(
        lambda x: x / 255,
        nnx.Conv(1, 32, (3, 3), rngs=rngs),
        nnx.relu,
        pool,
        nnx.Conv(32, 64, (3, 3), rngs=rngs),
        nnx.relu,
        pool,
        lambda x: x.reshape(len(x), -1),
        nnx.Linear(7 * 7 * 64, 256, rngs=rngs),
        nnx.relu,
        nnx.Linear(256, 10, rngs=rngs),
    )


def _shuffle_into_batches(rng: np.random.Generator, examples: int) -> np.ndarray:
    """Draw one epoch's batches of positions. The few that don't fill a batch are left out."""
    steps = examples // _BATCH_SIZE
    order = rng.permutation(examples)
    return order[: steps * _BATCH_SIZE].reshape(steps, _BATCH_SIZE)
