"""The training loop of a network.

A small network's step is quicker than a call from Python to JAX. So the loop has two levels:
`train_chunk` repeats `train_step` many times inside one compiled program, and `fit_network` logs
and saves checkpoints between those chunks.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import lax
from jax.sharding import PartitionSpec
from jaxtyping import Array, Int
from ml_collections import ConfigDict

from digits_jax.data.dataset import Dataset, Split
from digits_jax.evaluation.eval_step import Graph
from digits_jax.evaluation.trained_model import LogProbabilities, TrainedModel
from digits_jax.models.classifier import ModelSpec
from digits_jax.models.preprocess import StoredImages, take_fitting_sample
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.placement import AXIS, replicate, training_mesh
from digits_jax.runtime.precision import Jit32
from digits_jax.runtime.progress import Progress
from digits_jax.tasks import TASKS
from digits_jax.training import divergence
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.chunks import make_chunks
from digits_jax.training.inherit import ParentWeights
from digits_jax.training.length import TrainingLength
from digits_jax.training.line_chunks import make_line_chunks
from digits_jax.training.settings import Hyperparameters, StaticConfig
from digits_jax.training.state import Checkpoint, StepMetrics, TrainState
from digits_jax.training.train_step import initialise, train_step

# The final model's outputs are checked on this many images. They fill the largest evaluation
# batch, so that no new batch size is compiled.
_CHECKED_IMAGES = 1024


def fit_network(
    config: ConfigDict,
    spec: ModelSpec,
    dataset: Dataset,
    clock: Clock,
    callbacks: Callbacks,
    progress: Progress,
    parent: TrainedModel | None,
) -> tuple[TrainedModel, dict[str, LogProbabilities]]:
    """Train a network, and log a row at the end of each epoch.

    Each row has the accuracy on the validation split, or on the test split if there is none. It
    is only recorded: nothing is chosen by it.

    Args:
        config: The whole config.
        spec: The network to build.
        dataset: The data.
        clock: Records the time spent on training and on evaluating.
        callbacks: Where the log and the checkpoints go.
        progress: Is told how many steps are done.
        parent: A trained model to start from, or None to start from random weights.

    Returns:
        The model after the last step. Also its outputs for the held-out split, by that split's
        name, if the last epoch computed them.

    Raises:
        DivergedError: The loss or the weights blew up.
    """
    task = TASKS[spec.task]
    length = TrainingLength.of(config, len(dataset.train))
    held_out_name = "test" if dataset.validation is None else "validation"
    held_out = dataset.splits.get(held_out_name)
    outputs = {}

    with clock.phase("train"):
        graph, state = jax.block_until_ready(initial_state(config, spec, dataset.train, parent))
    state, history = callbacks.resume(Checkpoint(state, StepMetrics.concatenate([])))
    step = len(history.loss)
    epoch_start = step - step % length.steps_per_epoch
    past_epochs = [history.select(slice(epoch_start))]
    this_epoch = [history.select(slice(epoch_start, None))]

    def make_checkpoint() -> Checkpoint:
        return Checkpoint(replicate(state), StepMetrics.concatenate(past_epochs + this_epoch))

    labels = task.encode_labels(dataset.train.labels, spec.class_names)
    chunk_results = run_chunks(config, graph, state, replace(dataset.train, labels=labels))
    while step < length.steps:
        with clock.phase("train"):
            state, metrics = next(chunk_results)
        divergence.check_losses(metrics.loss, step)
        this_epoch.append(metrics)
        step += len(metrics.loss)
        progress("training", step, length.steps)

        if step % length.steps_per_epoch == 0 or step == length.steps:
            past_epochs.append(StepMetrics.concatenate(this_epoch))
            this_epoch.clear()
            row = _summarise_epoch(past_epochs[-1], step, length)
            if held_out:
                with clock.phase("evaluate"):
                    # Averaging over shifted copies (`test_shift`) would slow every epoch down.
                    model = _build_model(spec, graph, state)
                    outputs[held_out_name] = model.log_probabilities(held_out.images, shifted=False)
                    finite = np.nan_to_num(outputs[held_out_name])
                    scores = task.score(finite, held_out, spec.class_names)
                row[f"{held_out_name}_accuracy"] = scores["accuracy"]
                row[f"{held_out_name}_loss"] = scores["loss"]
            callbacks.log(row | {"seconds": clock.seconds()["train"]})
        callbacks.after_chunk(make_checkpoint)

    model = _build_model(spec, graph, state)
    with clock.phase("evaluate"):
        checked = outputs.get(held_out_name)
        if checked is None:
            checked = model.log_probabilities(dataset.train.images[:_CHECKED_IMAGES])
    divergence.check_model(state.params, checked[:_CHECKED_IMAGES])
    if config.loss.name == "auto":  # A custom loss has no known chance level.
        losses = StepMetrics.concatenate(past_epochs + this_epoch).loss
        divergence.check_no_lasting_spike(losses, task.chance_loss(len(spec.class_names)))
    return model, outputs


def initial_state(
    config: ConfigDict, spec: ModelSpec, split: Split, parent: TrainedModel | None = None
) -> tuple[Graph, TrainState]:
    """Build a network as it is before its first step.

    Args:
        config: The whole config.
        spec: The network to build.
        split: The training split.
        parent: A trained model to start from, or None to start from random weights.

    Returns:
        The model's structure, and its state.
    """
    hyperparameters = Hyperparameters.of(config, TrainingLength.of(config, len(split)))
    start = take_fitting_sample(split.images) if parent is None else ParentWeights.of(parent, spec)
    return initialise(spec, StaticConfig.of(config), hyperparameters, start)


def run_chunks(
    config: ConfigDict, graph: Graph, state: TrainState, split: Split
) -> Iterator[tuple[TrainState, StepMetrics]]:
    """Train from a state to the end of the run, a chunk of steps at a time.

    Args:
        config: The whole config.
        graph: The model's structure.
        state: The state to start from.
        split: The training split, with its labels as `Task.encode_labels` gives them.

    Yields:
        The state after each chunk, and the metrics of its steps. A state's memory is reused for
        the next one, so it is valid only until then.
    """
    length = TrainingLength.of(config, len(split))
    static_config = StaticConfig.of(config)
    mesh = training_mesh(state.params, length.batch_size)
    divide = make_line_chunks if split.has_lines else make_chunks
    chunks = divide(config, split, mesh, first_step=int(state.step))
    hyperparameters, state = replicate((Hyperparameters.of(config, length), state), mesh)

    chunk = next(chunks, None)
    while chunk is not None:
        with jax.set_mesh(mesh):
            state, metrics = train_chunk(graph, static_config, hyperparameters, state, *chunk)
        num_steps = chunk.num_steps
        # JAX returns before it has finished, so the next chunk is prepared while it computes.
        chunk = next(chunks, None)
        yield state, jax.device_get(metrics).select(slice(num_steps))


@partial(Jit32, static_argnames=("graph", "static_config"), donate_argnames="state")
def train_chunk(
    graph: Graph,
    static_config: StaticConfig,
    hyperparameters: Hyperparameters,
    state: TrainState,
    images: tuple[StoredImages, ...],
    labels: Array,
    batch_indices: Int[Array, "steps batch"],
    num_steps: int,
) -> tuple[TrainState, StepMetrics]:
    """Take several steps in one compiled program.

    Args:
        graph: The model's structure.
        static_config: The settings that change the compiled program.
        hyperparameters: The settings that don't.
        state: The state to start from. Its memory is reused.
        images: The images that the batches are drawn from, in one array for each shape.
        labels: The labels of all those images, one array after another.
        batch_indices: For each step, the positions of its batch in `labels`.
        num_steps: How many steps to take. It is traced, so a short last chunk compiles nothing.

    Returns:
        The state after the last step, and the metrics of each step, with the chunk's padding.
    """

    starts = np.cumsum([0, *map(len, images[:-1])])  # Where each array begins in `labels`.

    def train_on(number: int, state: TrainState, batch: Array) -> tuple[TrainState, StepMetrics]:
        """Take a step on a batch that lies in `images[number]`."""
        # If there are several devices, each takes its own share of the batch.
        batch = lax.with_sharding_constraint(batch, PartitionSpec(AXIS))
        array = images[number]
        # Picking flattened images is a plain copy. Otherwise it would be a loop over channels.
        pixels = array.reshape(len(array), -1)[batch - starts[number]].reshape(-1, *array.shape[1:])
        return train_step(graph, static_config, hyperparameters, state, pixels, labels[batch])

    def take_step(index: Array, so_far: tuple[TrainState, StepMetrics]) -> tuple[Any, Any]:
        state, history = so_far
        batch = batch_indices[index]
        # Each shape needs its own copy of the step, and `switch` chooses among them.
        copies = [partial(train_on, number) for number in range(len(images))]
        state, metrics = lax.switch(jnp.sum(batch[0] >= starts[1:]), copies, state, batch)
        return state, jax.tree.map(lambda past, now: past.at[index].set(now), history, metrics)

    history = StepMetrics(*jnp.zeros((len(StepMetrics._fields), len(batch_indices))))
    result = lax.fori_loop(0, num_steps, take_step, (state, history))
    return lax.with_sharding_constraint(result, PartitionSpec())  # Every device gets all of it.


def _build_model(spec: ModelSpec, graph: Graph, state: TrainState) -> TrainedModel:
    """Put a state's weights into a model."""
    params, model_state = replicate((state.params, state.model_state))
    return TrainedModel(spec, nnx.merge(graph, params, model_state))


def _summarise_epoch(metrics: StepMetrics, step: int, length: TrainingLength) -> dict[str, Any]:
    """Start the log's row for the epoch that ended at `step`."""
    return {
        "epoch": step / length.steps_per_epoch,
        "step": step,
        "loss": metrics.loss.mean().item(),
        "learning_rate": metrics.learning_rate[-1].item(),
        "train_accuracy": metrics.accuracy.mean().item(),
        "batch_loss": metrics.loss.tolist(),
        "batch_accuracy": metrics.accuracy.tolist(),
    }
