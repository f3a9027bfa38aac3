"""Time and memory at a tenth of the usual data, and at ten times it."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from benchmarks import summary
from benchmarks.contenders import OURS
from benchmarks.session import Job, Session
from benchmarks.summary import Table, grouped, values
from digits_jax import load_config
from digits_jax.data.dataset import Dataset, Split

SCALES = (0.1, 1, 10)
# The recipe, the split that grows, and the phases that are timed.
CASES = {
    "an epoch of mnist_deep_cnn": ("mnist_deep_cnn", "train", ("train",)),
    "an epoch of svhn_bn": ("svhn_bn", "train", ("train",)),
    "mnist_knn, the same queries": ("mnist_knn", "train", ("train", "evaluate")),
    "svhn_knn, the same queries": ("svhn_knn", "train", ("train", "evaluate")),
    "prediction with mnist_deep_cnn": ("mnist_deep_cnn", "test", ("evaluate",)),
}


def resized(split: Split, scale: float) -> Split:
    """The first rows or, to grow, copies rolled by a pixel or two, so that no image repeats."""
    if scale <= 1:
        return split[: round(scale * len(split))]
    shifts = list(product((0, 1, -1, 2), repeat=2))[: int(scale)]
    images: Any = np.concatenate([np.roll(split.images, shift, (1, 2)) for shift in shifts])
    return Split(images, np.tile(split.labels, len(shifts)))


def measure(session: Session) -> None:
    for name, (recipe, grown, phases) in CASES.items():
        epochs = 10 if recipe == "svhn_bn" else 1  # One of its epochs is too short to time.
        fields = {"train.epochs": epochs, "train.steps_per_epoch": 0, "model.k_search": ()}
        if (data := session.dataset(config := load_config(recipe, fields))) is None:
            continue
        usual = {key: resized(s, 0.05 if session.quick else 1) for key, s in data.splits.items()}
        jobs = {}
        for scale in SCALES:
            splits = usual | {grown: resized(usual[grown], scale)}
            work = session.work(config, Dataset(data.class_names, splits["train"], splits["test"]))
            job = Job(OURS, "fit_and_predict", {"work": str(work.folder), "phases": phases})
            jobs[f"{name}|{scale}"] = job, session.new_cache(), len(splits[grown])
        for number, label in product(range(1 if session.quick else 3), jobs):
            job, cache, images = jobs[label]
            session.measure("scaling", label, job, cache, round=number, images=images, units=epochs)
        session.clear_scratch()


def tables(record: dict[str, Any]) -> list[Table]:
    groups = {work: rows for (work, _), rows in grouped(record, "scaling").items()}
    seconds = {work: values(rows, "steady", 1 / rows[0]["units"]) for work, rows in groups.items()}
    lines: list[Sequence[str]] = []
    for work, rows in groups.items():
        name, scale = work.split("|")
        lines.append(
            (
                name if float(scale) == SCALES[0] else "",
                f"{scale}x",
                f"{rows[0]['images']:,}",
                rows[0].get("missing")
                or summary.median_and_range([1000 * s for s in seconds[work]]),
                summary.ratio(seconds[work], seconds.get(f"{name}|1", [])),
                summary.megabytes(rows),
            )
        )
    header = ("work", "data", "images", "ms", "time over 1x", "peak MB")
    return [Table("scaling", "Scaling, compile excluded", header, lines)]
