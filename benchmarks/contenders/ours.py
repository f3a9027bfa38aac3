"""digits_jax, through the code that its users run."""

import json
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

import digits_jax
from benchmarks.contenders.predicting import timed
from benchmarks.work import EndOfEpoch, Work
from digits_jax.config.config_dict import flatten, nest
from digits_jax.data.dataset import Dataset, Split
from digits_jax.main import entry
from digits_jax.models.classifier import ModelSpec
from digits_jax.runtime.aligned import joined
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import no_progress
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit import fit
from digits_jax.training.fit_knn import accuracy_by_k
from digits_jax.training.loop import initial_state, train_loop
from digits_jax.training.settings import TrainingLength


def _open(work: Work) -> tuple[ConfigDict, Dataset, ModelSpec]:
    digits_jax.configure()
    config = nest(flatten(ConfigDict(work.config)))

    def split(name: str) -> Split:
        images = np.load(work.folder / f"{name}_images.npy", "r")
        # In aligned memory, as the package's own loading leaves the named data sets.
        return Split(joined([images], len(images)), work.array(f"{name}_labels"))

    train, test = split("train"), split("test")
    dataset = Dataset(tuple("0123456789"), train, test)
    return config, dataset, ModelSpec.of(config, train.images.shape[1:], dataset.class_names)


def train(work: Work, end_of_epoch: EndOfEpoch, log: bool = False) -> None:
    """With `log`, every epoch ends with the held-out pass that a run logs."""
    config, dataset, spec = _open(work)
    if log:
        fit(
            config,
            dataset,
            Clock(),
            Callbacks(lambda row: end_of_epoch(row["batch_loss"])),
            no_progress,
        )
        return
    length, losses = TrainingLength.of(config, len(dataset.train)), list[float]()
    for _, metrics in train_loop(
        config, *initial_state(config, spec, dataset.train), dataset.train
    ):
        losses += metrics.loss.tolist()
        if len(losses) == length.steps_per_epoch:
            end_of_epoch(losses)
            losses = []


def knn(work: Work) -> dict[str, Any]:
    return fit_and_predict(work, ("train", "evaluate"))


def fit_and_predict(work: Work, phases: Sequence[str]) -> dict[str, Any]:
    config, dataset, _ = _open(work)
    clock, watched = (
        Clock(),
        Dataset(dataset.class_names, dataset.train, dataset.splits["test"][:256]),
    )
    fitted = fit(config, watched, clock, Callbacks(), no_progress).model
    before = clock.seconds()["evaluate"]
    with clock.phase("evaluate"):
        predicted = fitted.log_probabilities(dataset.splits["test"].images).argmax(1)
    seconds = clock.seconds()
    seconds["evaluate"] -= before
    return {
        "compile": seconds["compile"],
        "steady": sum(seconds[phase] for phase in phases),
        "evaluate": seconds["evaluate"],
        "accuracy": np.mean(predicted == dataset.splits["test"].labels),
    }


def predict(model: str, test: str) -> dict[str, Any]:
    digits_jax.configure()
    return timed(digits_jax.load(model).predict, test, (sys.maxsize,))


def k_table(work: Work, ks: Sequence[int]) -> dict[str, Any]:
    _, dataset, spec = _open(work)
    return {"accuracy_by_k": accuracy_by_k(spec, dataset.train, dataset.splits["test"], ks)}


def command(flags: Sequence[str], target: float | None = None) -> dict[str, Any]:
    """`digits-jax train`. With a `target`, also when validation accuracy first reached it."""
    with tempfile.TemporaryDirectory() as folder:
        sys.argv[1:] = "train", *flags, f"--workdir={folder}"
        entry()
        if not Path(folder, "results.json").exists():
            raise SystemExit(1)  # It has said why.
        results = json.loads(Path(folder, "results.json").read_text())
        with Path(folder, "metrics.jsonl").open() as lines:
            epochs = [json.loads(line) for line in lines]
    seconds = results["seconds"]
    reached = [row for row in epochs if target and row["validation_accuracy"] >= target]
    return {
        "accuracy": results["accuracy"],
        "loss": results.get("loss"),
        "train_loss": epochs[-1].get("loss") if epochs else None,
        "compile": seconds["compile"],
        "steady": seconds["train"] + seconds["evaluate"],
        "train": seconds["train"],
        "evaluate": seconds["evaluate"],
        "reached": {key: reached[0][key] for key in ("epoch", "seconds")} if reached else None,
    }


def ceiling() -> dict[str, Any]:
    """The best rate of a large float32 matrix product, in NumPy or JAX."""
    matrix, times = np.ones((2048, 2048), np.float32), []
    for operand in (jax.numpy.asarray(matrix), matrix):
        for _ in range(15):
            began = time.perf_counter()
            jax.block_until_ready(operand @ operand)
            times.append(time.perf_counter() - began)
    return {"flops": 2 * 2048**3 / min(times)}
