"""The bundled models on many images, and the whole `predict` command on one photo."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

import digits_jax
from benchmarks import summary
from benchmarks.contenders import ONNX_EXPORTED, ONNX_RUNTIME, OURS, PROCESS, PYTORCH_PREDICTING
from benchmarks.session import Job, Session
from benchmarks.summary import Table, grouped, values, warm
from digits_jax.data.datasets import mnist
from digits_jax.report.tables import mean_and_sd

SOURCES = {"handwriting": "mnist", "street": "svhn"}
COMMANDS = {"import": "python -c 'import flax.nnx'", "predict": "digits-jax predict photo.jpg"}


def measure(session: Session) -> None:
    for name, source in SOURCES.items():
        if data := session.dataset(digits_jax.load_config(name, {"data.source": source})):
            test = data.splits["test"][: 1000 if session.quick else None]
            np.savez(file := session.scratch / "test.npz", images=test.images, labels=test.labels)
            arguments = {"model": str(digits_jax.load(name).folder), "test": str(file)}
            contenders = (OURS, PYTORCH_PREDICTING, ONNX_RUNTIME, ONNX_EXPORTED)
            jobs = [Job(each, "predict", arguments) for each in contenders]
            session.alternate("batch", f"{name} on {source}", jobs, 3, images=len(test))

    _photo().save(photo := session.scratch / "photo.jpg", quality=92)
    commands = {
        "import": ["-c", "import flax.nnx"],
        "predict": ["-m", "digits_jax.main", "predict", str(photo)],
    }
    cache = session.new_cache()
    for number in range(2 if session.quick else 10):
        for name, words in commands.items():
            job = Job(PROCESS, "python", {"commands": [words]})
            session.measure("photo", name, job, cache, round=number)


def _photo() -> Image.Image:
    """12 megapixels of grainy, unevenly lit paper, with one digit."""
    digit = Image.fromarray(mnist.official()["test"].images[0])
    ink = np.pad(
        np.asarray(digit.resize((1000, 1000), Image.Resampling.BICUBIC)),
        ((800, 1200), (2000, 1000)),
    )
    grey = np.linspace(170, 220, 4000) * np.where(ink > 180, 0.3, 1)
    grey += np.random.default_rng(0).normal(0, 3, grey.shape)
    return Image.fromarray(grey.astype(np.uint8)).convert("RGB")


def tables(record: dict[str, Any]) -> list[Table]:
    batch, groups = list[Sequence[str]](), grouped(record, "batch")
    for (work, contender), rows in groups.items():
        seconds = values(rows, "steady")
        batch.append(
            (
                f"{work}, {rows[0]['images']:,} images" if contender == OURS.name else "",
                contender,
                rows[0].get("missing") or summary.median_and_range(values(rows, "steady", 1000)),
                summary.ratio(seconds, values(groups[work, OURS.name], "steady")),
                mean_and_sd(values(rows[:1], "accuracy", 100)),
            )
        )
    photo = {name: rows for (name, _), rows in grouped(record, "photo").items()}
    commands: list[Sequence[str]] = [
        (
            f"`{COMMANDS[name]}`",
            summary.median(values(rows[:1], "steady")),
            summary.median_and_range(values(warm(rows), "steady")),
            summary.ratio(values(warm(rows), "steady"), values(warm(photo["import"]), "steady")),
        )
        for name, rows in photo.items()
    ]
    return [
        Table(
            "batch",
            "Batch prediction",
            ("work", "contender", "ms", "time over ours", "accuracy %"),
            batch,
        ),
        Table(
            "photo",
            "One 12-megapixel photo",
            ("command", "cold s", "warm s", "over the import"),
            commands,
        ),
    ]
