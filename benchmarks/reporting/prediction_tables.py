"""The tables of the `prediction` suite, which times the models that come with the package.

`harness/record.py` explains the keys of the rows that are read here.
"""

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.record import Record, cold_rows, column, group_rows, warm_rows
from benchmarks.reporting import cells
from benchmarks.reporting.cells import SPEED_UP, ResultTable

# How each workload of the "photo" section is shown.
_COMMANDS = {"import": "python -c 'import flax.nnx'", "predict": "digits-jax predict photo.jpg"}


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's tables.

    Args:
        record: The suite's measurements.

    Returns:
        The table on many small images, and the table on one large photo.
    """
    return [_batch_table(record), _photo_table(record)]


def _batch_table(record: Record) -> ResultTable:
    """Compare each library's time for a whole test split with ours."""
    groups = group_rows(record, "batch")
    lines = []
    for (workload, baseline), rows in groups.items():
        our_seconds = column(groups[workload, OURS.name], "steady")
        line = (
            f"{workload}, {rows[0]['images']:,} images" if baseline == OURS.name else "",
            baseline,
            rows[0].get("missing") or cells.format_median_and_range(column(rows, "steady", 1000)),
            cells.format_ratio(column(rows, "steady"), our_seconds),
            cells.format_accuracy(rows[:1]),
        )
        lines.append(line)
    header = ("workload", "implementation", "ms", SPEED_UP, "accuracy %")
    return ResultTable("batch", "Batch prediction", header, lines)


def _photo_table(record: Record) -> ResultTable:
    """Compare the time of the whole `predict` command with that of importing Flax."""
    rows_by_command = {name: rows for (name, _), rows in group_rows(record, "photo").items()}
    lines = []
    for name, rows in rows_by_command.items():
        seconds = column(warm_rows(rows), "steady")
        import_seconds = column(warm_rows(rows_by_command["import"]), "steady")
        line = (
            f"`{_COMMANDS[name]}`",
            cells.format_median(column(cold_rows(rows), "steady")),
            cells.format_median_and_range(seconds),
            cells.format_ratio(seconds, import_seconds),
        )
        lines.append(line)
    header = ("command", "cold s", "warm s", "relative to the import")
    return ResultTable("photo", "One 12-megapixel photo", header, lines)
