"""The `records` suite: how accurate our fastest and best recipes are, and how soon they get there.

The fast recipes are timed beside baselines, which are well-known recipes in other libraries. The
suite also runs the ablation study in `ablation.py`.
"""

from dataclasses import replace
from typing import Any

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from benchmarks.harness.seeds import SeededJob, measure_over_seeds, seeded_job
from benchmarks.harness.session import Session
from benchmarks.harness.workload import Workload
from benchmarks.suites import ablation
from benchmarks.suites.recipes import train_command_jobs
from digits_jax import load_config
from digits_jax.runtime.environment import data_home

# USPS is a small data set of handwritten digits from the United States Postal Service.
USPS_WORKLOAD = "mnist_fast on USPS"
_USPS_EPOCHS = 20

# The conventional PyTorch network gets the fewest of these epochs that reach this test accuracy.
_SVHN_EPOCH_CHOICES = range(2, 13)
_SVHN_TARGET = 0.95

# The NumPy loop is too slow to run in full, so only this many of its epochs are timed.
_NUMPY_EPOCHS = 20
_QUICK_NUMPY_EPOCHS = 3


def measure(session: Session) -> None:
    """Measure every recipe and its baselines. A quick session leaves out the slowest.

    Args:
        session: Takes and saves the measurements.
    """
    _measure_mnist_fast(session)
    usps = {"data.source": str(data_home() / "files" / "usps.h5"), "train.epochs": _USPS_EPOCHS}
    usps_jobs = train_command_jobs(session, USPS_WORKLOAD, "mnist_fast", usps)
    measure_over_seeds(session, "records", usps_jobs)
    _measure_svhn_fast(session)
    _measure_alone(session, "svhn_mlp_fast")
    _measure_numpy_loop(session)
    _measure_alone(session, "mnist_knn_hog")
    _measure_alone(session, "svhn_knn_hog")
    ablation.measure(session)
    if not session.quick:
        _measure_alone(session, "mnist_best")
        _measure_alone(session, "svhn_best")


def _measure_alone(session: Session, recipe: str) -> None:
    """Time one of our recipes, with no baseline taking turns with it."""
    measure_over_seeds(session, "records", train_command_jobs(session, recipe, recipe, {}))


def _measure_mnist_fast(session: Session) -> None:
    """Time `mnist_fast` beside two PyTorch recipes and Flax's example."""
    recipe = "mnist_fast"
    workload = _write_workload(session, recipe, {})
    if workload is None:
        return
    jobs = train_command_jobs(session, recipe, recipe, {})
    jobs.append(seeded_job(recipe, catalogue.PYTORCH_MNIST, "one_epoch_mnist", workload))
    jobs.append(seeded_job(recipe, catalogue.PYTORCH_OUR_RECIPE, "run_recipe", workload))
    if not session.quick:
        jobs.append(seeded_job(recipe, catalogue.FLAX_EXAMPLE, "run_recipe", workload))
    measure_over_seeds(session, "records", jobs)


def _measure_svhn_fast(session: Session) -> None:
    """Time `svhn_fast` beside the same recipe in PyTorch, and a conventional PyTorch network."""
    recipe = "svhn_fast"
    jobs = train_command_jobs(session, recipe, recipe, {})
    # Our first seed goes before the search below, so that our row comes first in the table.
    measure_over_seeds(session, "records", [job._replace(max_seeds=1) for job in jobs])
    if session.quick:
        return
    workload = _write_workload(session, recipe, {})
    if workload is None:
        return
    jobs.append(seeded_job(recipe, catalogue.PYTORCH_OUR_RECIPE, "run_recipe", workload))
    jobs.append(_find_shortest_conventional_run(session, recipe, workload))
    measure_over_seeds(session, "records", jobs)


def _find_shortest_conventional_run(session: Session, name: str, workload: Workload) -> SeededJob:
    """Give the conventional network more and more epochs, until its first seed meets the target."""
    # This chooses on test data, which can only flatter the baseline.
    for epochs in _SVHN_EPOCH_CHOICES:
        label = f"{catalogue.PYTORCH_SVHN.name}, {epochs} epochs"
        baseline = replace(catalogue.PYTORCH_SVHN, name=label)
        job = seeded_job(name, baseline, "conventional_svhn", workload, epochs=epochs)
        cache = session.new_compile_cache()
        row = session.measure("records", name, job.make_job(0), cache, round=0)
        if "missing" in row or row["accuracy"] >= _SVHN_TARGET:
            break
    return job


def _measure_numpy_loop(session: Session) -> None:
    """Time a few epochs of `svhn_bn` in plain NumPy, as the baseline for `svhn_mlp_fast`."""
    epochs = _QUICK_NUMPY_EPOCHS if session.quick else _NUMPY_EPOCHS
    workload = _write_workload(session, "svhn_bn", {"train.epochs": epochs})
    if workload is None:
        return
    baseline = replace(catalogue.NUMPY, name="the write-up's NumPy loop, extrapolated")
    job = Job(baseline, "train", {"workload": str(workload.folder), "log": True})
    # The table multiplies the time of one epoch by the recipe's real number of epochs.
    full_epochs = load_config("svhn_bn").train.epochs
    session.measure_in_turns("records", "svhn_mlp_fast", [job], rounds=1, epochs=full_epochs)


def _write_workload(session: Session, recipe: str, fields: dict[str, Any]) -> Workload | None:
    """Write a recipe's workload for the baselines, or return None if its data is missing."""
    config = load_config(recipe, fields)
    dataset = session.load_dataset(config)
    return None if dataset is None else session.write_workload(config, dataset)
