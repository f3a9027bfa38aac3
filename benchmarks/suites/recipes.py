"""Times the whole command `digits-jax train` on some recipes, each with several random seeds.

`python -m benchmarks.run --config RECIPE...` runs this alone. Other suites use it as a part.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.jobs import Job
from benchmarks.harness.seeds import MAX_SEEDS, SeededJob, measure_over_seeds
from benchmarks.harness.session import Session
from digits_jax import load_config

# A k-nearest-neighbour model has nothing random, so its further seeds only repeat the timing.
_KNN_SEEDS = 3

# A quick session trains for this share of a recipe's epochs, up to a limit.
_QUICK_SHARE = 1 / 4
_QUICK_MAX_EPOCHS = 5


def measure(session: Session, recipes: Sequence[str]) -> None:
    """Train each recipe over several seeds, into the record's "recipes" section.

    Args:
        session: Takes and saves the measurements.
        recipes: The names of recipes, or the paths of config files.
    """
    for recipe in recipes:
        measure_over_seeds(session, "recipes", train_command_jobs(session, recipe, recipe, {}))


def train_command_jobs(
    session: Session, name: str, recipe: str, overrides: Mapping[str, Any], **arguments: Any
) -> list[SeededJob]:
    """Describe a run of `digits-jax train`, for any seed.

    Args:
        session: Checks that the recipe's data can be loaded.
        name: The workload's name in the tables.
        recipe: The name of a recipe, or the path of a config file.
        overrides: Config fields to change, by their dotted names.
        **arguments: Further arguments for `train_command` in `baselines/ours.py`.

    Returns:
        A list with the one job, or an empty list if the data is missing.
    """
    config = load_config(recipe, overrides)
    if session.load_dataset(config) is None:
        return []
    is_knn = config.model.name == "knn"
    if session.quick and not is_knn:
        epochs = min(config.train.epochs * _QUICK_SHARE, _QUICK_MAX_EPOCHS)
        overrides = {**overrides, "train.epochs": epochs}

    def make_job(seed: int) -> Job:
        flags = config_flags(recipe, {**overrides, "seed": seed})
        return Job(OURS, "train_command", {"flags": flags, **arguments})

    return [SeededJob(name, make_job, max_seeds=_KNN_SEEDS if is_knn else MAX_SEEDS)]


def config_flags(recipe: str, overrides: Mapping[str, Any]) -> list[str]:
    """Write a recipe and its changes as flags for the `digits-jax` command.

    Args:
        recipe: The name of a recipe, or the path of a config file.
        overrides: Config fields to change, by their dotted names.

    Returns:
        Flags such as `["--config=mnist_dnn", "--config.seed=1"]`.
    """
    changes = [f"--config.{name}={value}" for name, value in overrides.items()]
    return [f"--config={recipe}", *changes]
