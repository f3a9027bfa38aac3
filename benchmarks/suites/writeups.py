"""Both write-ups' results: every recipe, the table of k, and what BatchNorm is worth."""

from itertools import product
from typing import Any

from benchmarks.contenders import OURS
from benchmarks.seeds import over_seeds
from benchmarks.session import Job, Session
from benchmarks.suites import recipes
from benchmarks.summary import Table, grouped, median_and_range, values
from digits_jax import load_config
from digits_jax.data.dataset import Dataset
from digits_jax.report.tables import mean_and_sd

RECIPES = (
    "mnist_dnn",
    "mnist_cnn",
    "mnist_deep_cnn",
    "mnist_knn",
    "svhn_knn",
    "svhn_mlp",
    "svhn_bn",
)
PUBLISHED_BY_K = dict(
    enumerate((45.1, 44.75, 44.7, 45.3, 45.1, 45.3, 44.75, 45.05, 45.5, 45.05), 20)
)
TARGET = 0.75


def measure(session: Session) -> None:
    recipes.measure(session, RECIPES)
    config = load_config("svhn_knn")
    if (data := session.dataset(config)) is None:
        return
    work = session.work(
        config, Dataset(data.class_names, data.train[:10_000], data.splits["test"][:2_000])
    )
    job = Job(OURS, "k_table", {"work": str(work.folder), "ks": list(PUBLISHED_BY_K)})
    session.alternate("k", "svhn_knn", [job], 1)

    for centre, recipe in product(("none", "training_mean", "own_mean"), ("svhn_mlp", "svhn_bn")):
        fields = {"preprocess.centre": centre, "train.epochs": 200, "data.validation_fraction": 0.1}
        entries = recipes.command(session, f"{recipe} {centre}", recipe, fields, target=TARGET)
        over_seeds(session, "batch norm", entries)


def tables(record: dict[str, Any]) -> list[Table]:
    by_k = [
        (name, *(f"{accuracy:.2f}" for accuracy in accuracies))
        for (row, *_) in grouped(record, "k").values()
        for name, accuracies in (
            ("ours", [100 * share for share in row.get("accuracy_by_k", {}).values()]),
            ("published (other images)", list(PUBLISHED_BY_K.values())),
        )
    ]
    batch_norm = []
    for (name, _), rows in grouped(record, "batch norm").items():
        recipe, centre = name.split()
        reached = [row["reached"] for row in rows if row.get("reached")]
        batch_norm.append(
            (
                centre,
                "yes" if recipe == "svhn_bn" else "no",
                f"{len(reached)} of {len(rows)}",
                *(median_and_range(values(reached, key)) for key in ("epoch", "seconds")),
                mean_and_sd(values(rows, "accuracy", 100)),
            )
        )
    return [
        *recipes.tables(record),
        Table(
            "k",
            "KNN accuracy % on the first 10,000 / 2,000 images",
            ("k", *map(str, PUBLISHED_BY_K)),
            list(by_k),
        ),
        Table(
            "batch-norm",
            f"BatchNorm against none: time to {TARGET:.0%} on validation data",
            (
                "centring",
                "BatchNorm",
                "seeds that got there",
                "epochs",
                "training seconds",
                "test accuracy % at the end",
            ),
            list(batch_norm),
        ),
    ]
