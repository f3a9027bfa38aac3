"""The `scaling` suite: time and memory with a tenth of the usual data, and with ten times it."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.jobs import Job
from benchmarks.harness.session import ROUNDS, Session
from digits_jax import load_config
from digits_jax.data.dataset import Dataset, Split

SCALES = (0.1, 1, 10)

_QUICK_SCALE = 0.05  # A quick session starts from this share of the usual data.
_PIXEL_SHIFTS = (0, 1, -1, 2)


class _Case(NamedTuple):
    """One kind of work that is timed at every scale."""

    name: str
    recipe: str
    resized_split: str  # The split whose size changes.
    phases: tuple[str, ...]  # The phases that are timed.
    epochs: int = 1


_CASES = (
    _Case("an epoch of mnist_deep_cnn", "mnist_deep_cnn", "train", ("train",)),
    # One epoch of this recipe is too short to time, so the table shows the mean of ten.
    _Case("an epoch of svhn_bn", "svhn_bn", "train", ("train",), epochs=10),
    _Case("mnist_knn, the same queries", "mnist_knn", "train", ("train", "evaluate")),
    _Case("svhn_knn, the same queries", "svhn_knn", "train", ("train", "evaluate")),
    _Case("prediction with mnist_deep_cnn", "mnist_deep_cnn", "test", ("evaluate",)),
)


def measure(session: Session) -> None:
    """Time every case at every scale.

    Args:
        session: Takes and saves the measurements. Each workload is named "CASE|SCALE".
    """
    for case in _CASES:
        _measure_case(session, case)


def resize_split(split: Split, scale: float) -> Split:
    """Make a split smaller or larger.

    Args:
        split: The images and their labels.
        scale: The factor on their number. Above 1 it must be a whole number, of at most 16.

    Returns:
        The first images of the split or, to grow it, several copies of all of them. Each copy is
        rolled by a different pixel or two, so that no image is a duplicate of another.
    """
    if scale <= 1:
        return split[: round(scale * len(split))]
    shifts = list(product(_PIXEL_SHIFTS, repeat=2))[: int(scale)]
    images: Any = np.concatenate([np.roll(split.images, shift, axis=(1, 2)) for shift in shifts])
    return Split(images, np.tile(split.labels, len(shifts)))


def _measure_case(session: Session, case: _Case) -> None:
    """Time one case, with its scales taking turns."""
    fields = {"train.epochs": case.epochs, "train.steps_per_epoch": 0, "model.k_search": ()}
    config = load_config(case.recipe, fields)
    dataset = session.load_dataset(config)
    if dataset is None:
        return
    usual_scale = _QUICK_SCALE if session.quick else 1
    usual = {name: resize_split(split, usual_scale) for name, split in dataset.splits.items()}

    runs = []
    for scale in SCALES:
        resized = resize_split(usual[case.resized_split], scale)
        splits = usual | {case.resized_split: resized}
        scaled_data = Dataset(dataset.class_names, splits["train"], splits["test"])
        workload = session.write_workload(config, scaled_data)
        arguments = {"workload": str(workload.folder), "phases": case.phases}
        job = Job(OURS, "fit_and_predict", arguments)
        runs.append((f"{case.name}|{scale}", job, session.new_compile_cache(), len(resized)))

    for round_number in range(1 if session.quick else ROUNDS):
        for name, job, cache, images in runs:
            session.measure(
                "scaling", name, job, cache, round=round_number, images=images, units=case.epochs
            )
    session.clear_scratch()
