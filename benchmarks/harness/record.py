"""The record of a suite: every measurement that it took, and the machine that it ran on.

A record is a dictionary that is saved as JSON. Its "rows" are a list with one dictionary for each
measurement. A row has those of the following keys that apply to it. All times are in seconds.

    section     The table that the row belongs to.
    workload    The name of the work that was timed.
    baseline    The name of the program that did it.
    round       Which repeat this is, from 0. Where seeds are compared, it is also the seed.
    missing     "not installed" or "failed", if there are no figures.
    process     The wall-clock time of the whole process, with its imports.
    cpu         The processor time of the process, summed over its threads.
    memory      The most memory that the process held, in bytes.
    compile     The time spent on compiling and other one-off set-up.
    steady      The steady-state time: that of the work itself, without compiling.
    train       The time spent on training.
    evaluate    The time spent on predicting held-out images.
    units       How many steps or epochs the steady-state time covers.
    flops       How many floating-point operations the steady-state time covers.
    accuracy    The share of held-out images that were classified correctly, or read exactly right.
    character_error_rate
                A reader's wrong, missing and added characters, as a share of the true ones.
    by_width    For each width of a reader's batches, its "share" of the steps and their "seconds".
    losses      The losses of the first few training steps.

Round 0 is *cold*: it starts with an empty compile cache. The later rounds are *warm*: they reuse
the programs that round 0 compiled.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from digits_jax.storage.files import write_atomically

Row = dict[str, Any]
Record = dict[str, Any]
# Rows, keyed by the names of their workload and their baseline.
Groups = dict[tuple[str, str], list[Row]]


def save_record(record: Record, path: Path) -> None:
    """Write a record as JSON, with one line for each row so that it is easy to read and compare.

    Args:
        record: The record to save.
        path: The file to write. It is replaced in one step, so it is never half written.
    """
    header_fields = {key: value for key, value in record.items() if key != "rows"}
    header = json.dumps(header_fields, indent=1).removesuffix("\n}")
    rows = ",\n".join(json.dumps(row) for row in record["rows"])
    with write_atomically(path) as temporary:
        temporary.write_text(f'{header},\n "rows": [\n{rows}\n]}}\n', encoding="utf-8")


def group_rows(record: Record, section: str) -> Groups:
    """Gather the repeats of each measurement in one section of a record.

    Args:
        record: A suite's record.
        section: The name of the section.

    Returns:
        The rows of each pair of a workload and a baseline, in the order that they were measured.
    """
    groups: Groups = {}
    for row in record["rows"]:
        if row["section"] == section:
            groups.setdefault((row["workload"], row["baseline"]), []).append(row)
    return groups


def column(rows: Iterable[Row], key: str, scale: float = 1) -> list[float]:
    """Collect one figure from several rows.

    Args:
        rows: The rows to read. Those without the figure are skipped.
        key: The figure's key, such as "accuracy".
        scale: A factor for every value, such as 100 for percentages.

    Returns:
        The scaled values.
    """
    return [row[key] * scale for row in rows if row.get(key) is not None]


def cold_rows(rows: Iterable[Row]) -> list[Row]:
    """Select the measurements that started with an empty compile cache.

    Args:
        rows: The repeats of a measurement.

    Returns:
        The rows of round 0.
    """
    return [row for row in rows if row["round"] == 0]


def warm_rows(rows: Iterable[Row]) -> list[Row]:
    """Select the measurements that could reuse compiled programs.

    Args:
        rows: The repeats of a measurement.

    Returns:
        The rows of every round after round 0.
    """
    return [row for row in rows if row["round"] > 0]
