"""Training a network, with a record of every epoch."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.clock import Clock
from digits_jax.data.dataset import Dataset
from digits_jax.errors import DivergedError
from digits_jax.models.classifier import Blueprint
from digits_jax.progress import Progress
from digits_jax.training.fitted import Batch, Fitted
from digits_jax.training.loop import start, train_loop
from digits_jax.training.placement import replicate
from digits_jax.training.settings import Extent
from digits_jax.training.steps import StepMetrics, Values

Record = Callable[[dict[str, Any]], None]


def fit_network(
    config: ConfigDict,
    blueprint: Blueprint,
    dataset: Dataset,
    clock: Clock,
    record: Record,
    progress: Progress,
) -> Fitted:
    """The last step's network. Held-out accuracy is only recorded: nothing is chosen by it."""
    extent = Extent.of(config, len(dataset.train))
    with clock.phase("train"):
        graph, state = jax.block_until_ready(start(config, blueprint, dataset.train))
    chunks = train_loop(config, graph, state, dataset.train)
    watched_name = "test" if dataset.validation is None else "validation"
    # With nothing held out, a few training images still show whether the outputs are finite.
    watched, watched_batches = dataset.splits.get(watched_name, dataset.train[:8]), list[Batch]()
    step, losses = 0, []

    while step < extent.steps:
        epoch_end, epoch = min(step + extent.steps_per_epoch, extent.steps), []
        with clock.phase("train"):
            while step < epoch_end:
                state, metrics = next(chunks)
                _require_finite(metrics.loss, step)
                epoch.append(metrics)
                step += len(metrics.loss)
                progress("training", step, extent.steps)
        with clock.phase("evaluate"):
            module = nnx.merge(graph, *replicate((state.params, state.buffers)))
            module.test_shift = 0  # Five views of each image would slow every epoch.
            fitted = Fitted(blueprint, module)
            watched_batches = watched_batches or list(fitted.batches(watched.images))
            scores = fitted.log_probabilities(watched_batches)
        metrics = StepMetrics(*map(np.concatenate, zip(*epoch, strict=True)))
        losses.append(metrics.loss)
        accuracy = np.mean(scores.argmax(1) == watched.labels).item()
        held_out = {f"{watched_name}_accuracy": accuracy} if watched_name in dataset.splits else {}
        when = {"epoch": step / extent.steps_per_epoch, "step": step}
        record(when | _summary(metrics) | held_out | {"seconds": clock.seconds()["train"]})

    if not all(np.isfinite(array).all() for array in (scores, *jax.tree.leaves(state.params))):
        raise _diverged("its weights or outputs are no longer finite")
    _require_recovery(np.concatenate(losses), len(dataset.class_names))
    module.test_shift = blueprint.preprocess.test_shift
    return fitted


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


def _require_recovery(losses: NDArray[np.float32], classes: int) -> None:
    """A blow-up can stay finite, or kill every ReLU and leave the loss at that of a guess."""
    ending = losses[-math.ceil(len(losses) / 10) :].mean()
    if losses.max() > 10 * losses[0] and ending > 0.95 * math.log(classes):
        raise _diverged(f"the loss rose to {losses.max():.3g}, and ended no better than a guess")


def _diverged(how: str) -> DivergedError:
    return DivergedError(f"The run diverged: {how}. Try a lower config.optimizer.learning_rate.")
