"""The tables of whole training commands over several seeds: their accuracy, and their time.

`harness/record.py` explains the keys of the rows that are read here.
"""

from typing import NamedTuple

from benchmarks.harness.record import Record, cold_rows, column, group_rows, warm_rows
from benchmarks.reporting import cells
from benchmarks.reporting.cells import ResultTable
from digits_jax.report.tables import EMPTY_CELL, format_mean_and_sd


class _Published(NamedTuple):
    """The figures that the article behind a recipe gives, as they are shown in the tables."""

    accuracy: str = EMPTY_CELL
    loss: str = EMPTY_CELL
    wall_and_cpu_seconds: str = EMPTY_CELL


# docs/writeups.md describes the two articles. The one on SVHN used other images than we do.
_PUBLISHED = {
    "mnist_dnn": _Published("95.7", "0.180", "20.2 / 58.6"),
    "mnist_cnn": _Published("96.5", "0.145", "157 / 526"),
    "mnist_deep_cnn": _Published("98.0", "0.070", "128 / 376"),
    "svhn_knn": _Published(accuracy="53.19 (a different sample)"),
    "svhn_mlp": _Published(loss="0.51 (training)"),
    "svhn_bn": _Published(accuracy="81 (a different sample)"),
}

_LOSS_DECIMALS = 3


def make_tables(record: Record) -> list[ResultTable]:
    """Make the tables of a record's "recipes" section.

    Args:
        record: A suite's measurements.

    Returns:
        The table of accuracies, and the table of times.
    """
    return [_accuracy_table(record), _time_table(record)]


def _accuracy_table(record: Record) -> ResultTable:
    """Show each recipe's accuracy and losses beside the published ones."""
    header = (
        "recipe",
        "seeds",
        "test accuracy %",
        "published",
        "test loss",
        "training loss",
        "published loss",
    )
    lines = []
    for (recipe, _), rows in group_rows(record, "recipes").items():
        published = _PUBLISHED.get(recipe, _Published())
        seeds = str(len(rows))
        failures = len(rows) - len(column(rows, "accuracy"))
        if failures:
            seeds += f" ({failures} failed or diverged)"
        line = (
            recipe,
            seeds,
            cells.format_accuracy(rows),
            published.accuracy,
            format_mean_and_sd(column(rows, "loss"), _LOSS_DECIMALS),
            format_mean_and_sd(column(rows, "train_loss"), _LOSS_DECIMALS),
            published.loss,
        )
        lines.append(line)
    return ResultTable("accuracy", "Accuracy, as mean ± sd over seeds", header, lines)


def _time_table(record: Record) -> ResultTable:
    """Show where each recipe's time goes, with an empty compile cache and with a filled one."""
    header = (
        "recipe",
        "compile, cold",
        "compile, warm",
        "train and evaluate",
        "process, cold",
        "process, warm",
        "CPU",
        "peak MB",
        "published wall / CPU",
    )
    lines = []
    for (recipe, _), rows in group_rows(record, "recipes").items():
        cold = cold_rows(rows)
        warm = warm_rows(rows)
        line = (
            recipe,
            cells.format_median(column(cold, "compile")),
            cells.format_median(column(warm, "compile")),
            cells.format_median_and_range(column(rows, "steady")),
            cells.format_median(column(cold, "process")),
            cells.format_median_and_range(column(warm, "process")),
            cells.format_median(column(warm or cold, "cpu")),
            cells.format_peak_megabytes(rows),
            _PUBLISHED.get(recipe, _Published()).wall_and_cpu_seconds,
        )
        lines.append(line)
    return ResultTable("wall-clock", "Seconds, as median (range)", header, lines)
