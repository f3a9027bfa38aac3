"""The tables of the `records` suite: each recipe's accuracy and training time, and the ablation.

The ablation shows what a recipe loses when one of its parts is removed or replaced.
`harness/record.py` explains the keys of the rows that are read here.
"""

from collections.abc import Sequence

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.record import Groups, Record, Row, column, group_rows, warm_rows
from benchmarks.reporting import cells
from benchmarks.reporting.cells import SPEED_UP, Line, ResultTable
from benchmarks.suites.ablation import NO_CHANGE
from digits_jax.report.tables import EMPTY_CELL

_MAIN_COLUMNS = ("recipe", "implementation", "seeds", "test accuracy %", "training s", SPEED_UP)
COLUMNS = (*_MAIN_COLUMNS, "compile s, cold / warm", "evaluate s", "process s")


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's tables.

    Args:
        record: The suite's measurements.

    Returns:
        The full table, the same with fewer columns for the README, and the ablation's table.
    """
    groups = group_rows(record, "records")
    by_recipe = sorted(groups, key=lambda names: names[0])
    lines = [format_recipe_line(groups, recipe, baseline) for recipe, baseline in by_recipe]
    short_lines = [line[: len(_MAIN_COLUMNS)] for line in lines]
    return [
        ResultTable("records", "Time to accuracy", COLUMNS, lines),
        ResultTable("headline", "In short", _MAIN_COLUMNS, short_lines),
        _ablation_table(record),
    ]


def training_seconds(rows: Sequence[Row]) -> list[float]:
    """Give the training time of each run of one recipe.

    Args:
        rows: The runs, one for each seed.

    Returns:
        The seconds. A k-nearest-neighbour model does its work when it predicts, so its time
        includes the whole search.
    """
    if _is_extrapolated(rows):
        return column(rows, "steady", scale=rows[0]["epochs"])
    if "knn" in rows[0]["workload"]:
        return column(rows, "steady")
    return column(rows, "train")


def format_recipe_line(groups: Groups, recipe: str, baseline: str) -> Line:
    """Write the line of one program's runs of one recipe.

    Args:
        groups: The runs of every recipe and program, among which are ours of this recipe.
        recipe: The recipe's name.
        baseline: The program's name.

    Returns:
        A cell for each of `COLUMNS`.
    """
    rows = groups[recipe, baseline]
    seeds = len(column(rows, "accuracy"))
    seconds = training_seconds(rows)
    process_seconds = column(warm_rows(rows) or rows, "process")
    return (
        recipe if baseline == OURS.name else "",
        baseline,
        str(seeds) if seeds else EMPTY_CELL,
        rows[0].get("missing") or cells.format_accuracy(rows),
        cells.format_median_and_range(seconds),
        cells.format_ratio(seconds, training_seconds(groups[recipe, OURS.name])),
        cells.format_cold_and_warm(rows, "compile"),
        cells.format_median(column(rows, "evaluate")),
        EMPTY_CELL if _is_extrapolated(rows) else cells.format_median(process_seconds),
    )


def _is_extrapolated(rows: Sequence[Row]) -> bool:
    """Tell whether the rows hold the time of one epoch, with the epochs of a whole run."""
    return "epochs" in rows[0]


def _ablation_table(record: Record) -> ResultTable:
    """Show the validation accuracy and the time of each recipe with each single change."""
    lines = []
    for (workload, _), rows in group_rows(record, "ablation").items():
        recipe, change = workload.split("|")
        line = (
            recipe if change == NO_CHANGE else "",
            change,
            str(len(rows)),
            rows[0].get("missing") or cells.format_accuracy(rows),
            cells.format_median(column(rows, "steady")),
            cells.format_median(column(rows, "evaluate")),
        )
        lines.append(line)
    header = ("recipe", "change", "seeds", "validation accuracy %", "train s", "evaluate s")
    return ResultTable("ablation", "One change at a time", header, lines)
