"""What each part of the fast recipes is worth, on validation data."""

from collections.abc import Sequence
from typing import Any

from benchmarks.contenders import OURS
from benchmarks.seeds import Entry, on_work, over_seeds
from benchmarks.session import Session
from benchmarks.summary import Table, grouped, median, values
from digits_jax import load_config
from digits_jax.data.dataset import Dataset
from digits_jax.data.splits import split_off
from digits_jax.report.tables import mean_and_sd

_UNWHITENED = {"no whitening": {"model.whiten_stem": False}}
# For each recipe: the fields that all its rows share, and each row's change.
CHANGES: dict[str, tuple[dict[str, Any], dict[str, dict[str, Any]]]] = {
    "mnist_fast": (
        {"train.epochs": 0.48},  # The usual number of steps, on five sixths of the images.
        {
            "Adam for Muon": {"optimizer.name": "adam"},
            "a constant rate": {"optimizer.schedule": "constant", "optimizer.learning_rate": 0.005},
            "no label smoothing": {"train.label_smoothing": 0},
            "no BatchNorm": {"model.batch_norm": False, "optimizer.learning_rate": 0.02},
            **_UNWHITENED,
        },
    ),
    "svhn_fast": (
        {"train.epochs": 2},
        {
            "no affine changes": {f"augment.{name}": 0 for name in ("rotation", "zoom", "shift")},
            "no test-time shifts": {"preprocess.test_shift": 0},
            **_UNWHITENED,
        },
    ),
    "svhn_mlp_fast": (
        {},
        {
            "no standardising": {"preprocess.standardise": False},
            "no polarity changes": {"augment.polarity": 0},
            "no weight decay": {"optimizer.weight_decay": 0},
        },
    ),
}


def measure(session: Session) -> None:
    for recipe, (shared, changes) in list(CHANGES.items())[: 1 if session.quick else None]:
        if (data := session.dataset(load_config(recipe))) is None:
            continue
        validating, entries = Dataset(data.class_names, *split_off(data.train, 1 / 6)), []
        for name, fields in {"none": {}, **changes}.items():
            work = session.work(load_config(recipe, shared | fields), validating)
            job = on_work(OURS, "fit_and_predict", work, phases=["train"])
            entries.append(Entry(f"{recipe}|{name}", job))
        over_seeds(session, "ablation", entries)
        session.clear_scratch()


def table(record: dict[str, Any]) -> Table:
    lines: list[Sequence[str]] = []
    for (work, _), rows in grouped(record, "ablation").items():
        recipe, change = work.split("|")
        lines.append(
            (
                recipe if change == "none" else "",
                change,
                str(len(rows)),
                rows[0].get("missing") or mean_and_sd(values(rows, "accuracy", 100)),
                *(median(values(rows, key)) for key in ("steady", "evaluate")),
            )
        )
    header = ("recipe", "change", "seeds", "validation accuracy %", "train s", "evaluate s")
    return Table("ablation", "One change at a time", header, lines)
