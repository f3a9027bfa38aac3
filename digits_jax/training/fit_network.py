"""Training a network, with a record of every epoch."""

import math
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from digits_jax.data.dataset import Dataset, Split
from digits_jax.errors import DivergedError
from digits_jax.evaluation.eval_step import Graph
from digits_jax.evaluation.metrics import score
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import ModelSpec
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.placement import replicate
from digits_jax.runtime.progress import Progress
from digits_jax.training.callbacks import Callbacks, Checkpoint
from digits_jax.training.loop import initial_state, train_loop
from digits_jax.training.settings import TrainingLength
from digits_jax.training.train_step import StepMetrics, TrainState, Values

_CHECKED = 1024  # Images, which fill a batch, so that no new size compiles.


def fit_network(
    config: ConfigDict,
    spec: ModelSpec,
    dataset: Dataset,
    clock: Clock,
    callbacks: Callbacks,
    progress: Progress,
) -> TrainedModel:
    """The last step's network. Held-out accuracy is only recorded: nothing is chosen by it."""
    length = TrainingLength.of(config, len(dataset.train))
    with clock.phase("train"):
        graph, state = jax.block_until_ready(initial_state(config, spec, dataset.train))
    state, before = callbacks.resume(Checkpoint(state, StepMetrics(*np.zeros((3, 0), np.float32))))
    # The steps of the finished epochs, and then of this one's chunks.
    step = len(before.loss)
    boundary = step - step % length.steps_per_epoch
    past = [StepMetrics(*(values[:boundary] for values in before))]
    epoch = [StepMetrics(*(values[boundary:] for values in before))]
    chunks = train_loop(config, graph, state, dataset.train)
    watched = "test" if dataset.validation is None else "validation"

    def snapshot() -> Checkpoint:
        return Checkpoint(replicate(state), _joined(past + epoch))

    while step < length.steps:
        with clock.phase("train"):
            state, metrics = next(chunks)
        _require_finite(metrics.loss, step)
        epoch.append(metrics)
        step += len(metrics.loss)
        progress("training", step, length.steps)
        if step % length.steps_per_epoch == 0 or step == length.steps:
            past.append(_joined(epoch))
            epoch.clear()
            row = {"epoch": step / length.steps_per_epoch, "step": step} | _summary(past[-1])
            if split := dataset.splits.get(watched):
                with clock.phase("evaluate"):
                    row |= _held_out(_fitted(spec, graph, state), split, watched)
            callbacks.record(row | {"seconds": clock.seconds()["train"]})
        callbacks.keep(snapshot)

    fitted = _fitted(spec, graph, state)
    with clock.phase("evaluate"):
        outputs = fitted.log_probabilities(
            dataset.splits.get(watched, dataset.train).images[:_CHECKED]
        )
    if not all(np.isfinite(array).all() for array in (outputs, *jax.tree.leaves(state.params))):
        raise _diverged("its weights or outputs are no longer finite")
    _require_recovery(snapshot().history.loss, len(dataset.class_names))
    return fitted


def _fitted(spec: ModelSpec, graph: Graph, state: TrainState) -> TrainedModel:
    return TrainedModel(spec, nnx.merge(graph, *replicate((state.params, state.model_state))))


def _held_out(fitted: TrainedModel, split: Split, name: str) -> dict[str, float]:
    """Without `test_shift`, whose five views of each image would slow every epoch."""
    found = fitted.log_probabilities(split.images, shifted=False)
    scores = score(np.nan_to_num(found), split.labels, split.unread)
    return {f"{name}_accuracy": scores["accuracy"], f"{name}_loss": scores["loss"]}


def _joined(parts: list[StepMetrics]) -> StepMetrics:
    return StepMetrics(*map(np.concatenate, zip(*parts, strict=True)))


def _summary(epoch: StepMetrics) -> dict[str, Any]:
    return {
        "loss": epoch.loss.mean().item(),
        "learning_rate": epoch.learning_rate[-1].item(),
        "train_accuracy": epoch.accuracy.mean().item(),
        "batch_loss": epoch.loss.tolist(),
        "batch_accuracy": epoch.accuracy.tolist(),
    }


def _require_finite(losses: Values, steps_before: int) -> None:
    if (bad := np.flatnonzero(~np.isfinite(losses))).size:
        raise _diverged(f"the loss is {losses[bad[0]]} at step {steps_before + bad[0] + 1:,}")


def _require_recovery(losses: Values, classes: int) -> None:
    """A blow-up can stay finite, or kill every ReLU and leave the loss at that of a guess."""
    ending = losses[-math.ceil(len(losses) / 10) :].mean()
    if losses.max() > 10 * losses[0] and ending > 0.95 * math.log(classes):
        raise _diverged(f"the loss rose to {losses.max():.3g}, and ended no better than a guess")


def _diverged(how: str) -> DivergedError:
    return DivergedError(f"The run diverged: {how}. Try a lower config.optimizer.learning_rate.")
