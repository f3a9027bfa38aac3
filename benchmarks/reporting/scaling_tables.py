"""The table of the `scaling` suite, which shows how time and memory grow with the data.

`harness/record.py` explains the keys of the rows that are read here.
"""

from benchmarks.harness.record import Record, column, group_rows
from benchmarks.reporting import cells
from benchmarks.reporting.cells import ResultTable
from benchmarks.suites.scaling import SCALES


def make_tables(record: Record) -> list[ResultTable]:
    """Make the suite's table.

    Args:
        record: The suite's measurements.

    Returns:
        A list with the one table. It has a line for each kind of work at each scale.
    """
    rows_by_workload = {name: rows for (name, _), rows in group_rows(record, "scaling").items()}
    milliseconds = {}
    for workload, rows in rows_by_workload.items():
        epochs = rows[0]["units"]
        milliseconds[workload] = column(rows, "steady", 1000 / epochs)

    lines = []
    for workload, rows in rows_by_workload.items():
        case, scale = workload.split("|")
        at_usual_scale = milliseconds.get(f"{case}|1", [])
        line = (
            case if float(scale) == SCALES[0] else "",
            f"{scale}x",
            f"{rows[0]['images']:,}",
            rows[0].get("missing") or cells.format_median_and_range(milliseconds[workload]),
            cells.format_ratio(milliseconds[workload], at_usual_scale),
            cells.format_peak_megabytes(rows),
        )
        lines.append(line)
    header = ("workload", "data", "images", "ms", "time relative to 1x", "peak MB")
    return [ResultTable("scaling", "Scaling, compile excluded", header, lines)]
