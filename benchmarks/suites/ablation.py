"""The ablation study: what each part of the fast recipes is worth.

An ablation removes or replaces one part of a recipe at a time, and shows how the accuracy changes.
It is scored on validation data that is split off the training data, and never on the test split.
The `records` suite runs it.
"""

from typing import Any, NamedTuple

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.seeds import measure_over_seeds, seeded_job
from benchmarks.harness.session import Session
from digits_jax import load_config
from digits_jax.data.dataset import Dataset
from digits_jax.data.splits import split_off

NO_CHANGE = "none"  # The name of the row that has the recipe as it is.

_VALIDATION_FRACTION = 1 / 6


class _Study(NamedTuple):
    """The variants of one recipe that are compared."""

    recipe: str
    shared_fields: dict[str, Any]  # Config fields that every variant has.
    changes: dict[str, dict[str, Any]]  # Each variant's name, and the fields that it changes.


_STUDIES = (
    _Study(
        "mnist_fast",
        {"train.epochs": 0.48},  # The usual number of steps, on five sixths of the images.
        {
            "Adam for Muon": {"optimizer.name": "adam"},
            "a constant rate": {"optimizer.schedule": "constant", "optimizer.learning_rate": 0.005},
            "no label smoothing": {"train.label_smoothing": 0},
            "no BatchNorm": {"model.batch_norm": False, "optimizer.learning_rate": 0.02},
            "no whitening": {"model.whiten_stem": False},
        },
    ),
    _Study(
        "svhn_fast",
        {"train.epochs": 2},
        {
            "no affine changes": {"augment.rotation": 0, "augment.zoom": 0, "augment.shift": 0},
            "no test-time shifts": {"preprocess.test_shift": 0},
            "no whitening": {"model.whiten_stem": False},
        },
    ),
    _Study(
        "svhn_mlp_fast",
        {},
        {
            "no standardising": {"preprocess.standardise": False},
            "no polarity changes": {"augment.polarity": 0},
            "no weight decay": {"optimizer.weight_decay": 0},
        },
    ),
)


def measure(session: Session) -> None:
    """Train every variant of every study over several seeds. A quick session runs only one study.

    Args:
        session: Takes and saves the measurements. Each workload is named "RECIPE|CHANGE".
    """
    for study in _STUDIES[:1] if session.quick else _STUDIES:
        dataset = session.load_dataset(load_config(study.recipe))
        if dataset is None:
            continue
        train, validation = split_off(dataset.train, _VALIDATION_FRACTION)
        # A workload is scored on its test split, so the validation images take that place.
        study_data = Dataset(dataset.class_names, train, test=validation)
        jobs = []
        for change, fields in {NO_CHANGE: {}, **study.changes}.items():
            config = load_config(study.recipe, study.shared_fields | fields)
            workload = session.write_workload(config, study_data)
            name = f"{study.recipe}|{change}"
            jobs.append(seeded_job(name, OURS, "fit_and_predict", workload, phases=["train"]))
        measure_over_seeds(session, "ablation", jobs)
        session.clear_scratch()
