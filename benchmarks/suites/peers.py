"""The same work in other frameworks: steps, the write-ups' loops, KNN and whole commands."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks import contenders as who
from benchmarks import summary
from benchmarks.session import Job, Row, Session
from benchmarks.suites.recipes import flags
from benchmarks.suites.writeups import RECIPES
from benchmarks.summary import NONE, Table, cold, grouped, median, values, warm
from digits_jax import load_config
from digits_jax.data.dataset import Dataset, Split

NETWORKS = ("mnist_dnn", "mnist_cnn", "mnist_deep_cnn", "svhn_mlp", "svhn_bn")
_PLAIN = {"preprocess.pixel_range": (0, 1), "model.init": "lecun_normal", "model.stride": 1}
# No tuning has been tried on these two. Replace one that has been used for it.
UNSEEN = {
    "3x3 CNN, 40-80": {
        **_PLAIN,
        "model.filters": (40, 80),
        "model.kernel_size": 3,
        "model.hidden_sizes": (128,),
    },
    "colour CNN with BatchNorm": {
        **_PLAIN,
        "data.source": "svhn",
        "model.filters": (16, 32, 64),
        "model.hidden_sizes": (64,),
        "model.batch_norm": True,
    },
}
ROUNDS = 3
LOSS_TOLERANCE = 1e-3


def measure(session: Session) -> None:
    for recipe in ("mnist_deep_cnn", "svhn_bn") if session.quick else NETWORKS:
        own_framework = who.TENSORFLOW if recipe.startswith("mnist") else who.NUMPY
        peers = [own_framework, who.KERAS, who.FLAX, who.PYTORCH, who.PYTORCH_TUNED]
        peers += [] if session.quick else [who.PYTORCH_COMPILED]
        _train(session, "step", recipe, recipe, {}, peers, steps=42)
        if recipe != "svhn_mlp":
            _train(session, "loop", recipe, recipe, {}, [own_framework], steps=250, log=True)
    for name, fields in {} if session.quick else UNSEEN.items():
        _train(
            session, "step", name, "mnist_deep_cnn", fields, [who.FLAX, who.PYTORCH_TUNED], steps=8
        )
    _knn(session)
    for recipe in RECIPES[:1] if session.quick else RECIPES:
        _command(session, recipe)


def _train(
    session: Session,
    section: str,
    name: str,
    recipe: str,
    fields: dict[str, Any],
    peers: Sequence[who.Contender],
    steps: int,
    **options: bool,
) -> None:
    """Epochs of `steps` steps; SVHN's have 42 anyway. The first is left out of the steady time."""
    steps = 42 if recipe.startswith("svhn") else steps
    usual = 4 if section == "loop" else 8 if "cnn" in recipe else 24
    epochs = 2 if session.quick else usual
    config = load_config(recipe, {**fields, "train.steps_per_epoch": steps, "train.epochs": epochs})
    if (dataset := session.dataset(config)) is not None:
        work = session.work(config, dataset)
        arguments = {"work": str(work.folder), **options}
        # The MNIST write-up logs only each step's loss and accuracy, which we always do.
        our_arguments = arguments | {"log": False} if recipe.startswith("mnist") else arguments
        entries = session.ours if section == "step" else [who.OURS]
        jobs = [Job(ours, "train", our_arguments) for ours in entries]
        jobs += [Job(peer, "train", arguments) for peer in peers]
        session.alternate(
            section, name, jobs, ROUNDS, units=steps, flops=steps * work.flops_per_step()
        )


def _knn(session: Session) -> None:
    for name, source, k in (
        ("grey SVHN", "svhn_grey", 28),
        ("MNIST", "mnist", 3),
        ("noise", "", 28),
    ):
        config = load_config("svhn_knn", {"data.source": source or "mnist", "model.k": k})
        if (data := session.dataset(config) if source else _noise()) is None:
            continue
        if session.quick:
            data = Dataset(data.class_names, data.train[:10_000], data.splits["test"][:2_000])
        arguments = {"work": str(session.work(config, data).folder)}
        peers = (who.FAISS, who.FAISS_TUNED, who.SCIKIT_LEARN)
        jobs = [Job(one, "knn", arguments) for one in (*session.ours, *peers)]
        size = f"{len(data.train):,} x {len(data.splits['test']):,}"
        flops = 2 * data.train.images.size * len(data.splits["test"])
        session.alternate("knn", f"{name}, {size}, k = {k}", jobs, ROUNDS, flops=flops)


def _noise() -> Dataset:
    rng = np.random.default_rng(0)
    images = rng.random((48_000, 32, 32, 1), np.float32) * 255
    whole = Split(images, rng.integers(10, size=len(images), dtype=np.int32))
    return Dataset(tuple("0123456789"), whole[:42_000], whole[42_000:])


def _command(session: Session, recipe: str) -> None:
    config = load_config(recipe)
    if (dataset := session.dataset(config)) is None:
        return
    arguments = {"work": str(session.work(config, dataset).folder)}
    ours = Job(who.OURS, "command", {"flags": flags(recipe, {})})
    if config.model.name == "knn":
        script = Job(who.PYTORCH_KNN, "knn", arguments)
    else:
        script = Job(who.PYTORCH_TUNED, "train", {**arguments, "log": True})
    cache = session.new_cache()
    session.measure("command", recipe, ours, cache, round=0)
    for number in range(1, 2 if session.quick or config.train.epochs > 100 else ROUNDS):
        for job in (script, ours):
            session.measure("command", recipe, job, cache, round=number)
    session.clear_scratch()


def tables(record: dict[str, Any]) -> list[Table]:
    return [
        _comparison(record, "step", "One training step", "ms a step"),
        _comparison(record, "loop", "The write-ups' loops, each with its own log", "ms a step"),
        _comparison(record, "knn", "Exact KNN", "seconds"),
        _commands(record),
        _headline(record),
    ]


def _steady(rows: Sequence[Row]) -> list[float]:
    return values(rows, "steady", 1000 / rows[0]["units"] if "units" in rows[0] else 1)


def _comparison(record: dict[str, Any], section: str, title: str, unit: str) -> Table:
    groups, lines = grouped(record, section), list[Sequence[str]]()
    for (work, contender), rows in groups.items():
        ours, label = groups[work, who.OURS.name], work if contender == who.OURS.name else ""
        if not (seconds := values(rows, "steady")):
            lines.append((label, contender, rows[0]["missing"], *[NONE] * 6))
            continue
        share = rows[0]["flops"] / statistics.median(seconds) / record["machine"]["flops"]
        lines.append(
            (
                label,
                contender,
                summary.median_and_range(_steady(rows)),
                summary.ratio(seconds, values(ours, "steady")),
                f"{share:.0%}",
                *(
                    " / ".join(median(values(part(rows), key)) for part in (cold, warm))
                    for key in ("compile", "process")
                ),
                summary.megabytes(rows),
                _agreement(section, rows, ours),
            )
        )
    check = "accuracy %" if section == "knn" else "losses"
    header = (
        "work",
        "contender",
        unit,
        "time over ours",
        "of ceiling",
        "compile s, cold / warm",
        "process s, cold / warm",
        "peak MB",
        check,
    )
    return Table(section, title, header, lines)


def _agreement(section: str, rows: Sequence[Row], ours: Sequence[Row]) -> str:
    if section == "knn":
        return median_accuracy(rows)
    # The write-up's TensorFlow loop logs each loss after the update, so it has none to compare.
    if section == "loop" or rows is ours or "losses" not in rows[0] or "losses" not in ours[0]:
        return NONE
    gap = np.abs(np.divide(rows[0]["losses"], ours[0]["losses"]) - 1).max()
    return f"{'match' if gap < LOSS_TOLERANCE else 'DIFFER'} ({gap:.0e})"


def median_accuracy(rows: Sequence[Row]) -> str:
    return f"{statistics.median(found):.2f}" if (found := values(rows, "accuracy", 100)) else NONE


def _commands(record: dict[str, Any]) -> Table:
    groups, lines = grouped(record, "command"), list[Sequence[str]]()
    for (recipe, contender), rows in groups.items():
        ours, seconds = groups[recipe, who.OURS.name], values(warm(rows), "process")
        lines.append(
            (
                recipe if rows is ours else "",
                contender,
                rows[0].get("missing") or summary.median_and_range(seconds),
                summary.ratio(seconds, values(warm(ours), "process")),
                median(values(cold(rows), "process")),
                summary.megabytes(rows),
                median_accuracy(rows),
            )
        )
    header = (
        "recipe",
        "contender",
        "seconds, warm",
        "time over ours",
        "seconds, cold",
        "peak MB",
        "accuracy %, seed 0",
    )
    return Table("command", "Whole commands", header, lines)


def _headline(record: dict[str, Any]) -> Table:
    groups = grouped(record, "step")
    columns = {
        "PyTorch, its fastest": (who.PYTORCH, who.PYTORCH_TUNED, who.PYTORCH_COMPILED),
        "Keras": (who.KERAS,),
        "stock Flax": (who.FLAX,),
        "TensorFlow v1": (who.TENSORFLOW,),
    }

    def best(work: str, forms: Sequence[who.Contender]) -> list[float]:
        found = (values(groups.get((work, form.name), ()), "steady") for form in forms)
        return min(filter(None, found), key=statistics.median, default=[])

    lines: list[Sequence[str]] = [
        (
            work,
            median(_steady(rows)),
            *(
                summary.ratio(best(work, forms), values(rows, "steady"))
                for forms in columns.values()
            ),
        )
        for (work, contender), rows in groups.items()
        if contender == who.OURS.name
    ]
    return Table(
        "headline",
        "One training step: each peer's time over ours",
        ("network", "our ms", *columns),
        lines,
    )
