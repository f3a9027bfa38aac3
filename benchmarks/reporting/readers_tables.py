"""The tables of the `readers` suite: each recipe's whole run, and its training step.

`harness/record.py` explains the keys of the rows that are read here.
"""

from collections.abc import Sequence

from benchmarks.baselines.catalogue import OUR_READER, PYTORCH_READER
from benchmarks.harness.record import Record, Row, column, group_rows
from benchmarks.reporting import cells, records_tables
from benchmarks.reporting.cells import SPEED_UP, Line, ResultTable
from benchmarks.suites.readers import RECIPES
from digits_jax.report.tables import format_mean_and_sd

_ERRORS_COLUMN = records_tables.COLUMNS.index("test accuracy %") + 1
_MILLISECONDS = 1000  # In a second.


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's tables.

    Args:
        record: The suite's measurements.

    Returns:
        The table of whole runs, and that of single steps.
    """
    return [_runs_table(record), _steps_table(record)]


def _runs_table(record: Record) -> ResultTable:
    """Show what the `records` suite shows, and the character error rate."""
    groups = group_rows(record, "records")
    header = list(records_tables.COLUMNS)
    header.insert(_ERRORS_COLUMN, "character error rate %")
    lines = []
    for recipe, baseline in sorted(groups, key=lambda names: RECIPES.index(names[0])):
        line = list(records_tables.format_recipe_line(groups, recipe, baseline))
        errors = column(groups[recipe, baseline], "character_error_rate", 100)
        line.insert(_ERRORS_COLUMN, format_mean_and_sd(errors))
        lines.append(line)
    return ResultTable("runs", "Whole numbers: time to accuracy", header, lines)


def _steps_table(record: Record) -> ResultTable:
    """Show the time of each recipe's average step, and of a step at each of its widths."""
    groups = group_rows(record, "steps")
    lines: list[Line] = []
    for recipe in RECIPES:
        ours = groups.get((recipe, OUR_READER.name), [])
        theirs = groups.get((recipe, PYTORCH_READER.name), [])
        if not ours:
            continue
        lines.append((recipe, "all", "100", *_compare(ours, theirs, "steady")))
        for width, figures in ours[0].get("by_width", {}).items():
            times = _compare(_at_width(ours, width), _at_width(theirs, width), "seconds")
            lines.append(("", width, f"{100 * figures['share']:.1f}", *times))
    header = ("recipe", "batch width", "% of steps", "digits_jax ms", "PyTorch ms", SPEED_UP)
    return ResultTable("steps", "Whole numbers: one training step", header, lines)


def _at_width(rows: Sequence[Row], width: str) -> list[Row]:
    """Take the figures of one width from each repeat that has them."""
    return [row["by_width"][width] for row in rows if "by_width" in row]


def _compare(ours: Sequence[Row], theirs: Sequence[Row], key: str) -> Line:
    """Write our milliseconds, PyTorch's, and our speed-up."""
    times = []
    for rows in (ours, theirs):
        missing = rows[0].get("missing") if rows else None
        times.append(missing or cells.format_median_and_range(column(rows, key, _MILLISECONDS)))
    return (*times, cells.format_ratio(column(theirs, key), column(ours, key)))
