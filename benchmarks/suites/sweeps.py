"""A sweep of 16 trials, against 16 commands and against one PyTorch process."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from benchmarks import summary
from benchmarks.contenders import PROCESS, PYTORCH_TUNED
from benchmarks.session import Job, Session
from benchmarks.suites.recipes import flags
from benchmarks.summary import Table, cold, grouped, values, warm
from digits_jax import load_config
from digits_jax.data.dataset import Dataset

RECIPES = {"mnist_dnn": 4, "svhn_bn": 20}  # And their epochs.
OURS, SEPARATE = "digits-jax sweep", "16 x digits-jax train"


def measure(session: Session) -> None:
    for recipe, epochs in list(RECIPES.items())[: 1 if session.quick else None]:
        fields = {"train.epochs": 2 if session.quick else epochs, "data.validation_fraction": 0.1}
        if (data := session.dataset(config := load_config(recipe, fields))) is None:
            continue
        rates = [config.optimizer.learning_rate * factor for factor in (0.1, 0.3, 1, 2)]
        grid = {"optimizer.learning_rate": rates, "optimizer.momentum": [0.5, 0.8, 0.9, 0.95]}
        trials = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
        varied = [f"--vary={name}={','.join(map(str, each))}" for name, each in grid.items()]
        commands = {
            OURS: [["sweep", *flags(recipe, fields), *varied]],
            SEPARATE: [flags(recipe, {**fields, **each, "run.report": False}) for each in trials],
        }
        jobs = [
            Job(
                replace(PROCESS, name=name),
                "python",
                {"commands": [["-m", "digits_jax.main", *words] for words in each]},
            )
            for name, each in commands.items()
        ]
        work = session.work(config, Dataset(data.class_names, data.train, data.validation))
        jobs.append(Job(PYTORCH_TUNED, "sweep", {"work": str(work.folder), "trials": trials}))
        session.alternate("sweep", f"{recipe}, {fields['train.epochs']} epochs", jobs, 3)


def tables(record: dict[str, Any]) -> list[Table]:
    groups, lines = grouped(record, "sweep"), list[Sequence[str]]()
    for (work, contender), rows in groups.items():
        ours, theirs = (
            values(warm(each) or each, "process") for each in (groups[work, OURS], rows)
        )
        lines.append(
            (
                work if contender == OURS else "",
                contender,
                summary.median(values(cold(rows), "process")),
                rows[0].get("missing") or summary.median_and_range(theirs),
                summary.ratio(theirs, ours),
            )
        )
    header = ("16 trials of", "contender", "cold s", "warm s", "time over ours")
    return [Table("sweeps", "Sweeps, as whole processes", header, lines)]
