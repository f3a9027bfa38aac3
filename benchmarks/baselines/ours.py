"""digits_jax's own entry in the benchmarks. It trains through `fit`, as every other run does.

Each public function is one kind of measurement, and is called in a process of its own. A workload
is the data and settings that digits_jax shares with the programs that it is compared with.
`harness/record.py` explains the keys of the figures that are returned.
"""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

import digits_jax
from benchmarks.harness.prediction_timer import time_prediction
from benchmarks.harness.workload import EndOfEpoch, Workload
from digits_jax.config.config_dict import flatten, nest
from digits_jax.data.dataset import Dataset, Split
from digits_jax.main import entry
from digits_jax.runtime.aligned import concatenate
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import no_progress
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit import fit

_DIGITS = tuple("0123456789")

# `fit_and_predict` times its own pass over the test split, so `fit` gets only this many of them.
_TEST_IMAGES_DURING_FIT = 256


def train(workload: Workload, end_of_epoch: EndOfEpoch, log: bool = False) -> None:
    """Train a network, and report the end of each epoch so that the epochs can be timed.

    Args:
        workload: The data and the recipe.
        end_of_epoch: Is called after each epoch, with the loss of each of its steps.
        log: Whether each epoch also scores the test split, as an ordinary run does for its log.
    """
    config, train_split, test_split = _open_workload(workload)
    # Without a held-out split, an epoch holds nothing but training steps.
    dataset = Dataset(_DIGITS, train_split, test_split if log else None)
    callbacks = Callbacks(lambda row: end_of_epoch(row["batch_loss"]))
    fit(config, dataset, Clock(), callbacks, no_progress)


def fit_and_predict(workload: Workload, phases: Sequence[str]) -> dict[str, Any]:
    """Fit a model, and then predict the test split with it.

    Args:
        workload: The data and the recipe.
        phases: The phases whose seconds add up to "steady": "train", "evaluate" or both.

    Returns:
        The seconds under "compile", "steady" and "evaluate", and the test "accuracy".
    """
    config, train_split, test_split = _open_workload(workload)
    dataset = Dataset(_DIGITS, train_split, test_split[:_TEST_IMAGES_DURING_FIT])
    clock = Clock()
    model = fit(config, dataset, clock, Callbacks(), no_progress).model
    evaluating_during_fit = clock.seconds()["evaluate"]
    with clock.phase("evaluate"):
        predicted = model.log_probabilities(test_split.images).argmax(1)
    seconds = clock.seconds()
    seconds["evaluate"] -= evaluating_during_fit
    return {
        "compile": seconds["compile"],
        "steady": sum(seconds[phase] for phase in phases),
        "evaluate": seconds["evaluate"],
        "accuracy": np.mean(predicted == test_split.labels),
    }


def knn(workload: Workload) -> dict[str, Any]:
    """Time a k-nearest-neighbour classifier, from storing its examples to its last vote.

    Args:
        workload: The data, and a recipe whose model is a KNN.

    Returns:
        The figures of `fit_and_predict`.
    """
    return fit_and_predict(workload, ("train", "evaluate"))


def score_each_k(workload: Workload, ks: Sequence[int]) -> dict[str, Any]:
    """Find a KNN's test accuracy for several numbers of neighbours.

    Args:
        workload: The data, and a recipe whose model is a KNN.
        ks: The numbers of neighbours to try.

    Returns:
        Under "accuracy_by_k", the accuracy for each k.
    """
    config, train_split, test_split = _open_workload(workload)
    config.model.k_search = tuple(ks)
    # `fit` logs the accuracy of each k on its validation split. Only that log is used here, so
    # the test split can take that place without choosing anything.
    dataset = Dataset(_DIGITS, train_split, validation=test_split)
    rows: list[dict[str, Any]] = []
    fit(config, dataset, Clock(), Callbacks(rows.append), no_progress)
    return {"accuracy_by_k": {row["k"]: row["validation_accuracy"] for row in rows}}


def predict(model_folder: str, test_file: str) -> dict[str, Any]:
    """Time a saved model's predictions.

    Args:
        model_folder: The folder of the saved model.
        test_file: A .npz file with the arrays "images" and "labels".

    Returns:
        The seconds under "steady", and the "accuracy".
    """
    digits_jax.configure()
    model = digits_jax.load(model_folder)
    # The model makes its own batches, so it gets all the images in one call.
    return time_prediction(model.predict, test_file, batch_sizes=[sys.maxsize])


def train_command(flags: Sequence[str], target: float | None = None) -> dict[str, Any]:
    """Run the whole command `digits-jax train`, and read its figures from the files that it saves.

    Args:
        flags: The command's flags, without `--workdir`.
        target: A validation accuracy to watch for, from 0 to 1.

    Returns:
        The test accuracy, the losses and the seconds of each phase. "reached" holds the epoch and
        the training seconds at which the target was first met, or None.

    Raises:
        SystemExit: The command failed. It has already printed the reason.
    """
    with tempfile.TemporaryDirectory() as folder:
        sys.argv[1:] = ["train", *flags, f"--workdir={folder}"]
        entry()
        results_file = Path(folder, "results.json")
        if not results_file.exists():
            raise SystemExit(1)
        results = json.loads(results_file.read_text())
        with Path(folder, "metrics.jsonl").open() as lines:
            epochs = [json.loads(line) for line in lines]
    seconds = results["seconds"]
    return {
        "accuracy": results["accuracy"],
        "character_error_rate": results.get("character_error_rate"),
        "loss": results.get("loss"),
        "train_loss": epochs[-1].get("loss") if epochs else None,
        "compile": seconds["compile"],
        "steady": seconds["train"] + seconds["evaluate"],
        "train": seconds["train"],
        "evaluate": seconds["evaluate"],
        "reached": _first_epoch_to_reach(target, epochs) if target else None,
    }


def open_config(workload: Workload) -> ConfigDict:
    """Set JAX up, and read a workload's config.

    Args:
        workload: The data and the recipe.

    Returns:
        The config.
    """
    digits_jax.configure()
    return nest(flatten(ConfigDict(workload.config)))


def _first_epoch_to_reach(target: float, epochs: list[dict[str, Any]]) -> dict[str, float] | None:
    """Find the epoch and the seconds at which the validation accuracy first met the target."""
    for row in epochs:
        if row["validation_accuracy"] >= target:
            return {"epoch": row["epoch"], "seconds": row["seconds"]}
    return None


def _open_workload(workload: Workload) -> tuple[ConfigDict, Split, Split]:
    """Set JAX up, and read a workload's config, training split and test split."""
    return open_config(workload), _load_split(workload, "train"), _load_split(workload, "test")


def _load_split(workload: Workload, name: str) -> Split:
    """Read a split into aligned memory, which JAX uses without a copy, as the package does."""
    on_disk = np.load(workload.folder / f"{name}_images.npy", mmap_mode="r")
    images = concatenate([on_disk], len(on_disk))
    return Split(images, workload.load_array(f"{name}_labels"))
