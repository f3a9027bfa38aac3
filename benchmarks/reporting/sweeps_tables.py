"""The table of the `sweeps` suite, which times three ways to try 16 settings of a recipe.

`harness/record.py` explains the keys of the rows that are read here.
"""

from collections.abc import Sequence

from benchmarks.harness.record import Record, Row, cold_rows, column, group_rows, warm_rows
from benchmarks.reporting import cells
from benchmarks.reporting.cells import SPEED_UP, ResultTable
from benchmarks.suites.sweeps import OUR_SWEEP


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's table.

    Args:
        record: The suite's measurements.

    Returns:
        A list with the one table, which compares each way's time with that of `digits-jax sweep`.
    """
    groups = group_rows(record, "sweep")
    lines = []
    for (workload, baseline), rows in groups.items():
        seconds = _warm_seconds(rows)
        line = (
            workload if baseline == OUR_SWEEP else "",
            baseline,
            cells.format_median(column(cold_rows(rows), "process")),
            rows[0].get("missing") or cells.format_median_and_range(seconds),
            cells.format_ratio(seconds, _warm_seconds(groups[workload, OUR_SWEEP])),
        )
        lines.append(line)
    header = ("16 trials of", "implementation", "cold s", "warm s", SPEED_UP)
    return [ResultTable("sweeps", "Sweeps, as whole processes", header, lines)]


def _warm_seconds(rows: Sequence[Row]) -> list[float]:
    """Give the process's times with a filled compile cache, or its only time in a quick run."""
    return column(warm_rows(rows) or rows, "process")
