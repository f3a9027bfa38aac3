"""The tables of the `writeups` suite, which reproduces two articles on digit recognition.

docs/writeups.md describes the articles, and `harness/record.py` the keys of the rows read here.
"""

from benchmarks.harness.record import Record, column, group_rows
from benchmarks.reporting import cells, recipes_tables
from benchmarks.reporting.cells import ResultTable
from benchmarks.suites.writeups import KS, TARGET_ACCURACY

# The SVHN article's accuracy for each number of neighbours in `KS`, as percentages.
_PUBLISHED_BY_K = (45.1, 44.75, 44.7, 45.3, 45.1, 45.3, 44.75, 45.05, 45.5, 45.05)


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's tables.

    Args:
        record: The suite's measurements.

    Returns:
        The recipes' accuracies and times, the accuracy for each k, and the effect of BatchNorm.
    """
    return [*recipes_tables.make_tables(record), _k_table(record), _batch_norm_table(record)]


def _k_table(record: Record) -> ResultTable:
    """Show the nearest-neighbour classifier's accuracy for each k, above the published one."""
    published = [f"{percentage:.2f}" for percentage in _PUBLISHED_BY_K]
    lines = []
    for rows in group_rows(record, "k").values():
        accuracies = rows[0].get("accuracy_by_k", {}).values()
        ours = [f"{100 * accuracy:.2f}" for accuracy in accuracies]
        lines.append(["ours", *ours])
        lines.append(["published, on a different sample", *published])
    title = "KNN accuracy % with the first 10,000 training and 2,000 test images"
    header = ("k", *map(str, KS))
    return ResultTable("k", title, header, lines)


def _batch_norm_table(record: Record) -> ResultTable:
    """Show how soon the network reached the target accuracy, without and with BatchNorm."""
    header = (
        "centring",
        "BatchNorm",
        "seeds that got there",
        "epochs",
        "training seconds",
        "test accuracy % at the end",
    )
    lines = []
    for (workload, _), rows in group_rows(record, "batch norm").items():
        # A workload's name is a recipe, and what is subtracted from the images to centre them.
        recipe, centring = workload.split()
        reached = [row["reached"] for row in rows if row.get("reached")]
        line = (
            centring,
            "yes" if recipe == "svhn_bn" else "no",
            f"{len(reached)} of {len(rows)}",
            cells.format_median_and_range(column(reached, "epoch")),
            cells.format_median_and_range(column(reached, "seconds")),
            cells.format_accuracy(rows),
        )
        lines.append(line)
    title = f"BatchNorm against none: time to {TARGET_ACCURACY:.0%} on validation data"
    return ResultTable("batch-norm", title, header, lines)
