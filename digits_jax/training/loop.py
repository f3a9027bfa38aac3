"""The training loop: many steps a dispatch, over data that stays on the device."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import PartitionSpec
from jaxtyping import Array, Int
from ml_collections import ConfigDict

from digits_jax.data.dataset import Split
from digits_jax.evaluation.eval_step import Graph
from digits_jax.models.classifier import ModelSpec
from digits_jax.models.preprocess import StoredImages, fitting_sample
from digits_jax.runtime.placement import AXIS, replicate, training_mesh
from digits_jax.runtime.precision import Jit32
from digits_jax.training.feed import feed
from digits_jax.training.settings import Hyperparameters, StaticConfig, TrainingLength
from digits_jax.training.train_step import StepMetrics, TrainState, initialise, train_step

Carry = tuple[TrainState, StepMetrics]


def initial_state(config: ConfigDict, spec: ModelSpec, split: Split) -> tuple[Graph, TrainState]:
    """A run before its first step."""
    hyper = Hyperparameters.of(config, TrainingLength.of(config, len(split)))
    return initialise(spec, StaticConfig.of(config), hyper, fitting_sample(split.images))


def train_loop(
    config: ConfigDict, graph: Graph, state: TrainState, split: Split
) -> Iterator[Carry]:
    """Train from `state` to the end, and yield the state and each step's metrics after each chunk.

    A state's memory is reused for the next one.
    """
    length, step = TrainingLength.of(config, len(split)), int(state.step)
    static_config, mesh = StaticConfig.of(config), training_mesh(state.params, length.batch_size)
    hyper, state = replicate((Hyperparameters.of(config, length), state), mesh)
    chunks = feed(config, split, mesh, step)
    upcoming = next(chunks, None)
    while chunk := upcoming:
        with jax.set_mesh(mesh):
            state, metrics = train_chunk(graph, static_config, hyper, state, *chunk)
        upcoming = next(chunks, None)  # It reaches the devices while they compute.
        yield state, StepMetrics(*(values[: chunk.steps] for values in jax.device_get(metrics)))


@partial(Jit32, static_argnames=("graph", "static_config"), donate_argnames="state")
def train_chunk(
    graph: Graph,
    static_config: StaticConfig,
    hyper: Hyperparameters,
    state: TrainState,
    images: StoredImages,
    labels: Int[Array, " examples"],
    rows: Int[Array, "capacity batch"],
    count: int,
) -> Carry:
    """Run the first `count` batches. It is traced, so a short last chunk compiles nothing."""

    def step(index: Array, carry: Carry) -> Carry:
        state, history = carry
        batch = lax.with_sharding_constraint(rows[index], PartitionSpec(AXIS))
        # Gathering flat rows is a plain copy. Gathering images is a loop over their channels.
        pixels = images.reshape(len(images), -1)[batch].reshape(-1, *images.shape[1:])
        state, metrics = train_step(graph, static_config, hyper, state, pixels, labels[batch])
        return state, jax.tree.map(lambda past, now: past.at[index].set(now), history, metrics)

    history = StepMetrics(*jnp.zeros((len(StepMetrics._fields), len(rows))))
    carry = lax.fori_loop(0, count, step, (state, history))
    return lax.with_sharding_constraint(carry, PartitionSpec())
