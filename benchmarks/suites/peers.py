"""The `peers` suite: the same work in digits_jax and in other libraries, such as PyTorch.

Its record has four sections:

    step      One training step of a network.
    loop      The training loops of the two write-ups (the articles that docs/writeups.md
              describes), each with the work of its own log.
    knn       An exact k-nearest-neighbour search.
    command   A whole training script, from the start of its process to its end.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Baseline, Job
from benchmarks.harness.session import ROUNDS, Session
from benchmarks.suites import writeups
from benchmarks.suites.recipes import config_flags
from digits_jax import load_config
from digits_jax.data.dataset import Dataset, Split

_NETWORKS = ("mnist_dnn", "mnist_cnn", "mnist_deep_cnn", "svhn_mlp", "svhn_bn")
_QUICK_NETWORKS = ("mnist_deep_cnn", "svhn_bn")

_USUAL_CNN_FIELDS = {
    "preprocess.pixel_range": (0, 1),
    "model.init": "lecun_normal",
    "model.stride": 1,
}
# The package's speed was never tuned on these two networks, so they show how it does on a user's
# own. If you use one for tuning, replace it. Each is a set of changes to `mnist_deep_cnn`.
_UNTUNED_NETWORKS = {
    "3x3 CNN, 40-80": {
        **_USUAL_CNN_FIELDS,
        "model.filters": (40, 80),
        "model.kernel_size": 3,
        "model.hidden_sizes": (128,),
    },
    "colour CNN with BatchNorm": {
        **_USUAL_CNN_FIELDS,
        "data.source": "svhn",
        "model.filters": (16, 32, 64),
        "model.hidden_sizes": (64,),
        "model.batch_norm": True,
    },
}

# Training is timed one epoch at a time, and these set the steps in an epoch.
_STEPS_PER_EPOCH = 42  # This is the real length of an epoch of the SVHN recipes.
_UNTUNED_STEPS_PER_EPOCH = 8
_MNIST_LOOP_STEPS_PER_EPOCH = 250

_CNN_EPOCHS = 8
_MLP_EPOCHS = 24
_LOOP_EPOCHS = 4
_QUICK_EPOCHS = 2

# A whole command of more epochs than this has only one warm round.
_LONG_COMMAND_EPOCHS = 100


def measure(session: Session) -> None:
    """Measure all four sections.

    Args:
        session: Takes and saves the measurements.
    """
    for recipe in _QUICK_NETWORKS if session.quick else _NETWORKS:
        _measure_step(session, recipe)
        if recipe != "svhn_mlp":
            _measure_loop(session, recipe)
    if not session.quick:
        _measure_untuned_steps(session)
    _measure_knns(session)
    for recipe in writeups.RECIPES[:1] if session.quick else writeups.RECIPES:
        _measure_command(session, recipe)


def _ours(session: Session) -> list[Baseline]:
    """List digits_jax under this Python, and under any other that the user named."""
    return [catalogue.OURS, *session.other_pythons]


def _writeup_baseline(recipe: str) -> Baseline:
    """Give the library in which a recipe's write-up was written."""
    return catalogue.TENSORFLOW if recipe.startswith("mnist") else catalogue.NUMPY


def _measure_step(session: Session, recipe: str) -> None:
    """Time the training steps of one recipe's network in every library."""
    baselines = [
        *_ours(session),
        _writeup_baseline(recipe),
        catalogue.KERAS,
        catalogue.FLAX,
        catalogue.PYTORCH,
        catalogue.PYTORCH_TUNED,
    ]
    if not session.quick:
        baselines.append(catalogue.PYTORCH_COMPILED)
    epochs = _CNN_EPOCHS if "cnn" in recipe else _MLP_EPOCHS
    config = _timing_config(session, recipe, {}, _STEPS_PER_EPOCH, epochs)
    _measure_training(session, "step", recipe, config, [(each, {}) for each in baselines])


def _measure_untuned_steps(session: Session) -> None:
    """Time the training steps of the networks that the package was never tuned on."""
    baselines = [*_ours(session), catalogue.FLAX, catalogue.PYTORCH_TUNED]
    for name, fields in _UNTUNED_NETWORKS.items():
        config = _timing_config(
            session, "mnist_deep_cnn", fields, _UNTUNED_STEPS_PER_EPOCH, _CNN_EPOCHS
        )
        _measure_training(session, "step", name, config, [(each, {}) for each in baselines])


def _measure_loop(session: Session, recipe: str) -> None:
    """Time a write-up's own training loop against ours, each with its log."""
    is_mnist = recipe.startswith("mnist")
    steps = _MNIST_LOOP_STEPS_PER_EPOCH if is_mnist else _STEPS_PER_EPOCH
    config = _timing_config(session, recipe, {}, steps, _LOOP_EPOCHS)
    # The MNIST write-up logs only each step's loss and accuracy, which digits_jax always keeps.
    baselines = [
        (catalogue.OURS, {"log": not is_mnist}),
        (_writeup_baseline(recipe), {"log": True}),
    ]
    _measure_training(session, "loop", recipe, config, baselines)


def _timing_config(
    session: Session, recipe: str, fields: dict[str, Any], steps_per_epoch: int, epochs: int
) -> ConfigDict:
    """Load a recipe with some changed fields, and with its length set for timing."""
    length = {
        "train.steps_per_epoch": steps_per_epoch,
        "train.epochs": _QUICK_EPOCHS if session.quick else epochs,
    }
    return load_config(recipe, fields | length)


def _measure_training(
    session: Session,
    section: str,
    name: str,
    config: ConfigDict,
    baselines: Sequence[tuple[Baseline, dict[str, bool]]],
) -> None:
    """Time the `train` function of each baseline, which comes paired with its keyword arguments."""
    dataset = session.load_dataset(config)
    if dataset is None:
        return
    workload = session.write_workload(config, dataset)
    jobs = []
    for baseline, arguments in baselines:
        jobs.append(Job(baseline, "train", {"workload": str(workload.folder), **arguments}))
    steps = config.train.steps_per_epoch
    flops = steps * workload.flops_per_step()
    session.measure_in_turns(section, name, jobs, units=steps, flops=flops)


def _measure_knns(session: Session) -> None:
    """Time the KNNs on two real data sets, and on noise, where no search can be cut short."""
    for name, source, k in (("grey SVHN", "svhn_grey", 28), ("MNIST", "mnist", 3)):
        config = load_config("svhn_knn", {"data.source": source, "model.k": k})
        dataset = session.load_dataset(config)
        if dataset is not None:
            _measure_knn(session, name, config, dataset)
    _measure_knn(session, "noise", load_config("svhn_knn", {"model.k": 28}), _make_noise())


def _measure_knn(session: Session, name: str, config: ConfigDict, dataset: Dataset) -> None:
    """Time every library's KNN on one data set."""
    if session.quick:
        dataset = writeups.knn_subset(dataset)
    arguments = {"workload": str(session.write_workload(config, dataset).folder)}
    baselines = [*_ours(session), catalogue.FAISS, catalogue.FAISS_TUNED, catalogue.SCIKIT_LEARN]
    jobs = [Job(baseline, "knn", arguments) for baseline in baselines]
    queries = len(dataset.splits["test"])
    title = f"{name}, {len(dataset.train):,} x {queries:,}, k = {config.model.k}"
    # A full search takes a multiplication and an addition for each query and training pixel.
    flops = 2 * dataset.train.images.size * queries
    session.measure_in_turns("knn", title, jobs, flops=flops)


def _make_noise() -> Dataset:
    """Make random images with random labels, as many for training as grey SVHN has."""
    training_images = 42_000
    test_images = 6_000
    rng = np.random.default_rng(0)
    images = rng.random((training_images + test_images, 32, 32, 1), np.float32) * 255
    noise = Split(images, rng.integers(10, size=len(images), dtype=np.int32))
    return Dataset(tuple("0123456789"), noise[:training_images], noise[training_images:])


def _measure_command(session: Session, recipe: str) -> None:
    """Time `digits-jax train` against a PyTorch script that does the same job."""
    config = load_config(recipe)
    dataset = session.load_dataset(config)
    if dataset is None:
        return
    arguments = {"workload": str(session.write_workload(config, dataset).folder)}
    ours = Job(catalogue.OURS, "train_command", {"flags": config_flags(recipe, {})})
    if config.model.name == "knn":
        script = Job(catalogue.PYTORCH_KNN, "knn", arguments)
    else:
        script = Job(catalogue.PYTORCH_TUNED, "train", {**arguments, "log": True})

    # The script compiles nothing, so only digits_jax has a cold round, which fills its cache.
    cache = session.new_compile_cache()
    session.measure("command", recipe, ours, cache, round=0)
    is_long = config.train.epochs > _LONG_COMMAND_EPOCHS
    rounds = 2 if session.quick or is_long else ROUNDS
    for round_number in range(1, rounds):
        for job in (script, ours):
            session.measure("command", recipe, job, cache, round=round_number)
    session.clear_scratch()
