"""Whole commands over seeds: the part of `writeups` that `--config` uses alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.contenders import OURS
from benchmarks.seeds import Entry, over_seeds
from benchmarks.session import Job, Session
from benchmarks.summary import (
    NONE,
    Table,
    grouped,
    median,
    median_and_range,
    megabytes,
    values,
    warm,
)
from digits_jax import load_config
from digits_jax.report.tables import mean_and_sd

# Accuracy, loss, and wall and CPU seconds. The SVHN write-up has other images than ours.
PUBLISHED = {
    "mnist_dnn": ("95.7", "0.180", "20.2 / 58.6"),
    "mnist_cnn": ("96.5", "0.145", "157 / 526"),
    "mnist_deep_cnn": ("98.0", "0.070", "128 / 376"),
    "svhn_knn": ("53.19 (other images)", NONE, NONE),
    "svhn_mlp": (NONE, "0.51 (training)", NONE),
    "svhn_bn": ("81 (other images)", NONE, NONE),
}


def flags(recipe: str, overrides: Mapping[str, Any]) -> list[str]:
    return [
        f"--config={recipe}",
        *(f"--config.{name}={value}" for name, value in overrides.items()),
    ]


def command(
    session: Session, name: str, recipe: str, overrides: Mapping[str, Any], **arguments: Any
) -> list[Entry]:
    """`digits-jax train` as an entry, or none if its data is missing."""
    config = load_config(recipe, overrides)
    if session.dataset(config) is None:
        return []
    if session.quick and config.model.name != "knn":
        overrides = {**overrides, "train.epochs": min(config.train.epochs / 4, 5)}

    def job(seed: int) -> Job:
        return Job(
            OURS, "command", {"flags": flags(recipe, {**overrides, "seed": seed}), **arguments}
        )

    return [Entry(name, job, most=3 if config.model.name == "knn" else 10)]  # A KNN only repeats.


def measure(session: Session, recipes: Sequence[str]) -> None:
    for recipe in recipes:
        over_seeds(session, "recipes", command(session, recipe, recipe, {}))


def tables(record: dict[str, Any]) -> list[Table]:
    accuracy, time = [], list[Sequence[str]]()
    for (recipe, _), rows in grouped(record, "recipes").items():
        published = PUBLISHED.get(recipe, (NONE,) * 3)
        scores, later = values(rows, "accuracy", 100), warm(rows) or rows
        lost = f" ({len(rows) - len(scores)} failed or diverged)" * (len(scores) < len(rows))
        losses = (mean_and_sd(values(rows, key), 3) for key in ("loss", "train_loss"))
        accuracy.append(
            (recipe, f"{len(rows)}{lost}", mean_and_sd(scores), published[0], *losses, published[1])
        )
        time.append(
            (
                recipe,
                *(median(values(part, "compile")) for part in (rows[:1], warm(rows))),
                median_and_range(values(rows, "steady")),
                median(values(rows[:1], "process")),
                median_and_range(values(warm(rows), "process")),
                median(values(later, "cpu")),
                megabytes(rows),
                published[2],
            )
        )
    return [
        Table(
            "accuracy",
            "Accuracy, as mean ± sd over seeds",
            (
                "recipe",
                "seeds",
                "test accuracy %",
                "published",
                "test loss",
                "training loss",
                "published loss",
            ),
            list(accuracy),
        ),
        Table(
            "wall-clock",
            "Seconds, as median (range)",
            (
                "recipe",
                "compile, cold",
                "compile, warm",
                "train and evaluate",
                "process, cold",
                "process, warm",
                "CPU",
                "peak MB",
                "published wall / CPU",
            ),
            time,
        ),
    ]
