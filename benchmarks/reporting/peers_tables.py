"""The tables of the `peers` suite, which times the same work in digits_jax and other libraries.

`harness/record.py` explains the keys of the rows that are read here.
"""

import statistics
from collections.abc import Sequence

import numpy as np

from benchmarks.baselines import catalogue
from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.jobs import Baseline
from benchmarks.harness.record import Groups, Record, Row, cold_rows, column, group_rows, warm_rows
from benchmarks.reporting import cells
from benchmarks.reporting.cells import SPEED_UP, ResultTable
from digits_jax.report.tables import EMPTY_CELL

# A baseline's first losses match ours if none differs by this share or more.
_LOSS_TOLERANCE = 1e-3

# Each column of the headline table shows the fastest of these baselines.
_HEADLINE_COLUMNS = {
    "PyTorch, its fastest": (
        catalogue.PYTORCH,
        catalogue.PYTORCH_TUNED,
        catalogue.PYTORCH_COMPILED,
    ),
    "Keras": (catalogue.KERAS,),
    "stock Flax": (catalogue.FLAX,),
    "TensorFlow v1": (catalogue.TENSORFLOW,),
}


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's tables.

    Args:
        record: The suite's measurements.

    Returns:
        A table for each of the suite's four sections, and a short one for the README.
    """
    loops_title = "The write-ups' loops, each with its own log"
    return [
        _comparison_table(record, "step", "One training step", "ms a step"),
        _comparison_table(record, "loop", loops_title, "ms a step"),
        _comparison_table(record, "knn", "Exact KNN", "seconds"),
        _commands_table(record),
        _headline_table(record),
    ]


def _comparison_table(record: Record, section: str, title: str, unit: str) -> ResultTable:
    """Compare each baseline's steady-state time, which leaves out compiling, with ours."""
    header = (
        "workload",
        "implementation",
        unit,
        SPEED_UP,
        "of peak FLOP/s",
        "compile s, cold / warm",
        "process s, cold / warm",
        "peak MB",
        "accuracy %" if section == "knn" else "losses",
    )
    groups = group_rows(record, section)
    lines = []
    for (workload, baseline), rows in groups.items():
        our_rows = groups[workload, OURS.name]
        line = [workload if baseline == OURS.name else "", baseline]
        if column(rows, "steady"):
            line += _comparison_cells(rows, our_rows, record["machine"]["flops"])
        else:
            line.append(rows[0]["missing"])
            line += [EMPTY_CELL] * (len(header) - len(line))
        lines.append(line)
    return ResultTable(section, title, header, lines)


def _comparison_cells(rows: Sequence[Row], our_rows: Sequence[Row], peak_flops: float) -> list[str]:
    """Write the figures of one line of a comparison."""
    seconds = column(rows, "steady")
    flops_per_second = rows[0]["flops"] / statistics.median(seconds)
    is_knn = rows[0]["section"] == "knn"
    return [
        cells.format_median_and_range(seconds if is_knn else _milliseconds_per_step(rows)),
        cells.format_ratio(seconds, column(our_rows, "steady")),
        f"{flops_per_second / peak_flops:.0%}",
        cells.format_cold_and_warm(rows, "compile"),
        cells.format_cold_and_warm(rows, "process"),
        cells.format_peak_megabytes(rows),
        _format_median_accuracy(rows) if is_knn else _compare_losses(rows[0], our_rows[0]),
    ]


def _milliseconds_per_step(rows: Sequence[Row]) -> list[float]:
    """Convert each round's seconds for an epoch into milliseconds for a step."""
    return column(rows, "steady", 1000 / rows[0]["units"])


def _compare_losses(row: Row, our_row: Row) -> str:
    """Say whether a baseline's first losses match ours, with the largest relative difference."""
    # The write-up's TensorFlow loop logs each loss after the update, so loops aren't compared.
    if row["section"] == "loop" or row is our_row:
        return EMPTY_CELL
    if "losses" not in row or "losses" not in our_row:
        return EMPTY_CELL
    difference = np.abs(np.divide(row["losses"], our_row["losses"]) - 1).max()
    verdict = "match" if difference < _LOSS_TOLERANCE else "DIFFER"
    return f"{verdict} ({difference:.0e})"


def _format_median_accuracy(rows: Sequence[Row]) -> str:
    """Write the median accuracy as a percentage."""
    percentages = column(rows, "accuracy", 100)
    return f"{statistics.median(percentages):.2f}" if percentages else EMPTY_CELL


def _commands_table(record: Record) -> ResultTable:
    """Compare the time of `digits-jax train` with that of a whole PyTorch script."""
    header = (
        "recipe",
        "implementation",
        "seconds, warm",
        SPEED_UP,
        "seconds, cold",
        "peak MB",
        "accuracy %, seed 0",
    )
    groups = group_rows(record, "command")
    lines = []
    for (recipe, baseline), rows in groups.items():
        seconds = column(warm_rows(rows), "process")
        our_seconds = column(warm_rows(groups[recipe, OURS.name]), "process")
        line = (
            recipe if baseline == OURS.name else "",
            baseline,
            rows[0].get("missing") or cells.format_median_and_range(seconds),
            cells.format_ratio(seconds, our_seconds),
            cells.format_median(column(cold_rows(rows), "process")),
            cells.format_peak_megabytes(rows),
            _format_median_accuracy(rows),
        )
        lines.append(line)
    return ResultTable("command", "Whole commands", header, lines)


def _headline_table(record: Record) -> ResultTable:
    """Give one line for each network: our time for a step, and our speed-up over each library."""
    groups = group_rows(record, "step")
    lines = []
    for (network, baseline), rows in groups.items():
        if baseline != OURS.name:
            continue
        line = [network, cells.format_median(_milliseconds_per_step(rows))]
        for variants in _HEADLINE_COLUMNS.values():
            their_seconds = _fastest_seconds(groups, network, variants)
            line.append(cells.format_ratio(their_seconds, column(rows, "steady")))
        lines.append(line)
    header = ("network", "our ms", *_HEADLINE_COLUMNS)
    return ResultTable("headline", "One training step: our speed-up over each", header, lines)


def _fastest_seconds(groups: Groups, network: str, variants: Sequence[Baseline]) -> list[float]:
    """Give the times of whichever variant has the lowest median, or none if none was measured."""
    measured = []
    for variant in variants:
        seconds = column(groups.get((network, variant.name), []), "steady")
        if seconds:
            measured.append(seconds)
    return min(measured, key=statistics.median, default=[])
