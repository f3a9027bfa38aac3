"""The type of a benchmark's table, and the functions that turn measurements into its cells.

Each function gives a dash when it has no measurements to show.
"""

import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from benchmarks.harness.record import Row, cold_rows, column, warm_rows
from digits_jax.report.tables import EMPTY_CELL, format_mean_and_sd

# The heading of a column of speed-ups. A speed-up is a baseline's time divided by ours, so above 1
# digits_jax is the faster, and below 1 it is the slower.
SPEED_UP = "our speed-up"

Line = Sequence[str]  # The cells of one line of a table.


class ResultTable(NamedTuple):
    """A table of benchmark results, with every cell already written as text.

    Attributes:
        name: The short name by which a page of the docs asks for it.
        title: Its heading.
        header: The heading of each column.
        lines: The cells of each line.
    """

    name: str
    title: str
    header: Line
    lines: Sequence[Line]


def format_median(numbers: Sequence[float]) -> str:
    """Write the median of some measurements.

    Args:
        numbers: The measurements.

    Returns:
        Text such as "2.00".
    """
    return _format_number(statistics.median(numbers)) if numbers else EMPTY_CELL


def format_median_and_range(numbers: Sequence[float]) -> str:
    """Write the median of some measurements and, if there are several, the least and the greatest.

    Args:
        numbers: The measurements.

    Returns:
        Text such as "2.00 (1.00-30.0)".
    """
    median = format_median(numbers)
    if len(numbers) < 2:
        return median
    return f"{median} ({_format_number(min(numbers))}-{_format_number(max(numbers))})"


def format_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Write the ratio of two medians, such as a speed-up.

    Args:
        numerators: The first measurements. For a speed-up, these are the baseline's times.
        denominators: The second measurements. For a speed-up, these are our times.

    Returns:
        Text such as "3.00x".
    """
    if not numerators or not denominators:
        return EMPTY_CELL
    return f"{statistics.median(numerators) / statistics.median(denominators):.2f}x"


def format_cold_and_warm(rows: Sequence[Row], key: str) -> str:
    """Write a figure's median with an empty compile cache (cold), and with a filled one (warm).

    Args:
        rows: The repeats of a measurement.
        key: The figure's key, such as "compile".

    Returns:
        Text such as "1.08 / 0.19".
    """
    cold = format_median(column(cold_rows(rows), key))
    warm = format_median(column(warm_rows(rows), key))
    return f"{cold} / {warm}"


def format_accuracy(rows: Iterable[Row]) -> str:
    """Write the mean and the standard deviation of the accuracy, as percentages.

    Args:
        rows: The runs, one for each seed.

    Returns:
        Text such as "99.09 ± 0.08".
    """
    return format_mean_and_sd(column(rows, "accuracy", 100))


def format_peak_megabytes(rows: Iterable[Row]) -> str:
    """Write the most memory that any of some processes held.

    Args:
        rows: The repeats of a measurement.

    Returns:
        Text such as "1,104".
    """
    megabytes = column(rows, "memory", 1e-6)
    return f"{max(megabytes):,.0f}" if megabytes else EMPTY_CELL


def _format_number(value: float) -> str:
    """Write a number with about three significant digits, and no exponent."""
    if value < 10:
        return f"{value:.2f}"
    if value < 100:
        return f"{value:.1f}"
    return f"{value:,.0f}"
