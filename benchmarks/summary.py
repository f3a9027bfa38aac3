"""From rows of measurements to the cells of a table."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from digits_jax.report.tables import NONE

Row = dict[str, Any]


class Table(NamedTuple):
    name: str  # How the docs refer to it.
    title: str
    header: Sequence[str]
    rows: list[Sequence[str]]


def grouped(record: dict[str, Any], section: str) -> dict[tuple[str, str], list[Row]]:
    """A section's rows by work and contender, in the order measured."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in record["rows"]:
        if row["section"] == section:
            groups.setdefault((row["work"], row["contender"]), []).append(row)
    return groups


def values(rows: Iterable[Row], key: str, scale: float = 1) -> list[float]:
    return [row[key] * scale for row in rows if row.get(key) is not None]


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def median(numbers: Sequence[float]) -> str:
    return figure(statistics.median(numbers)) if numbers else NONE


def median_and_range(numbers: Sequence[float]) -> str:
    spread = f" ({figure(min(numbers))}-{figure(max(numbers))})" if len(numbers) > 1 else ""
    return median(numbers) + spread


def ratio(theirs: Sequence[float], ours: Sequence[float]) -> str:
    return (
        f"{statistics.median(theirs) / statistics.median(ours):.2f}x" if theirs and ours else NONE
    )


def megabytes(rows: Iterable[Row]) -> str:
    return f"{max(peaks):,.0f}" if (peaks := values(rows, "memory", 1e-6)) else NONE


def warm(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["round"] > 0]


def cold(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["round"] == 0]
