"""Time to accuracy: the record recipes beside their peers, and the ablation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchmarks import contenders as who
from benchmarks import summary
from benchmarks.seeds import Entry, on_work, over_seeds
from benchmarks.session import Job, Row, Session
from benchmarks.suites import ablation
from benchmarks.suites.recipes import command
from benchmarks.summary import NONE, Table, cold, grouped, median, values, warm
from benchmarks.work import Work
from digits_jax import load_config
from digits_jax.report.tables import mean_and_sd
from digits_jax.runtime.environment import data_home

USPS = "mnist_fast on USPS"
_USPS_EPOCHS = 20
_SVHN_TARGET = 0.95
_NUMPY = replace(who.NUMPY, name="the write-up's NumPy loop, extrapolated")


def measure(session: Session) -> None:
    _mnist(session)
    usps = {"data.source": str(data_home() / "files" / "usps.h5"), "train.epochs": _USPS_EPOCHS}
    over_seeds(session, "records", command(session, USPS, "mnist_fast", usps))
    _svhn(session)
    _mlp(session)
    for recipe in ("mnist_knn_hog", "svhn_knn_hog"):
        over_seeds(session, "records", command(session, recipe, recipe, {}))
    ablation.measure(session)
    for recipe in () if session.quick else ("mnist_best", "svhn_best"):
        over_seeds(session, "records", command(session, recipe, recipe, {}))


def _work(session: Session, recipe: str, **fields: Any) -> Work | None:
    config = load_config(recipe, fields)
    return None if (data := session.dataset(config)) is None else session.work(config, data)


def _mnist(session: Session) -> None:
    if work := _work(session, name := "mnist_fast"):
        peers = [on_work(who.PYTORCH_MNIST, "one_epoch_mnist", work)]
        peers += [on_work(who.PYTORCH_OURS, "recipe", work)]
        peers += [] if session.quick else [on_work(who.FLAX_EXAMPLE, "recipe", work)]
        entries = command(session, name, name, {}) + [Entry(name, peer) for peer in peers]
        over_seeds(session, "records", entries)


def _svhn(session: Session) -> None:
    """The conventional peer's epochs are chosen on test data, which can only flatter it."""
    if not (entries := command(session, name := "svhn_fast", name, {})):
        return
    over_seeds(session, "records", [entry._replace(most=1) for entry in entries])
    if not session.quick and (work := _work(session, name)):
        entries.append(Entry(name, on_work(who.PYTORCH_OURS, "recipe", work)))
        for epochs in range(2, 13):
            peer = replace(who.PYTORCH_SVHN, name=f"{who.PYTORCH_SVHN.name}, {epochs} epochs")
            job = on_work(peer, "conventional_svhn", work, epochs=epochs)
            row = session.measure("records", name, job(0), session.new_cache(), round=0)
            if "missing" in row or row["accuracy"] >= _SVHN_TARGET:
                break
        over_seeds(session, "records", [*entries, Entry(name, job)])


def _mlp(session: Session) -> None:
    over_seeds(session, "records", command(session, name := "svhn_mlp_fast", name, {}))
    if work := _work(session, "svhn_bn", **{"train.epochs": 3 if session.quick else 20}):
        job = Job(_NUMPY, "train", {"work": str(work.folder), "log": True})
        session.alternate("records", name, [job], 1, epochs=load_config("svhn_bn").train.epochs)


def training_seconds(rows: Sequence[Row]) -> list[float]:
    """For a KNN, the whole search."""
    if "epochs" in rows[0]:
        return values(rows, "steady", rows[0]["epochs"])
    return values(rows, "steady" if "knn" in rows[0]["work"] else "train")


def tables(record: dict[str, Any]) -> list[Table]:
    groups, lines = grouped(record, "records"), list[Sequence[str]]()
    for (work, contender), rows in sorted(groups.items(), key=lambda item: item[0][0]):
        ours = groups[work, who.OURS.name]
        lines.append(
            (
                work if rows is ours else "",
                contender,
                str(len(values(rows, "accuracy")) or NONE),
                rows[0].get("missing") or mean_and_sd(values(rows, "accuracy", 100)),
                summary.median_and_range(training_seconds(rows)),
                summary.ratio(training_seconds(rows), training_seconds(ours)),
                " / ".join(median(values(part(rows), "compile")) for part in (cold, warm)),
                median(values(rows, "evaluate")),
                NONE if "epochs" in rows[0] else median(values(warm(rows) or rows, "process")),
            )
        )
    header = ("recipe", "contender", "seeds", "test accuracy %", "training s", "time over ours")
    detail = ("compile s, cold / warm", "evaluate s", "process s")
    return [
        Table("records", "Time to accuracy", (*header, *detail), lines),
        Table("headline", "In short", header, [line[: len(header)] for line in lines]),
        ablation.table(record),
    ]
