"""Plots a benchmark's test accuracies against their times, with one panel for each data set."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from benchmarks.baselines.catalogue import OURS
from benchmarks.harness.record import Groups, Record, Row, column, group_rows, warm_rows
from benchmarks.reporting.records_tables import training_seconds
from benchmarks.suites import readers
from benchmarks.suites.records import USPS_WORKLOAD

# The sections of a record in which a row is a whole run, with an accuracy.
_PLOTTED_SECTIONS = ("recipes", "command", "records")

_BASELINE_MARKERS = "+x^sDv*P"  # In Matplotlib's notation. Our own marker is a filled dot.
_TIME_MARGIN = 1.3  # The time axis reaches this factor further on each side.
_WIDE_TIME_RANGE = 30  # An axis that spans more than this factor gets fewer ticks.


def plot_accuracy_against_time(record: Record, path: Path) -> None:
    """Draw each run's mean accuracy against its median time.

    Args:
        record: A suite's record.
        path: The image file to write. Nothing is written if the record has no accuracies.
    """
    panels = _sort_into_panels(record)
    if not panels:
        return
    timed = "training" if record["suite"] in ("records", "readers") else "whole command"
    figure = Figure(figsize=(4.6 * len(panels) + 1, 4.8), layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, groups) in zip(all_axes, panels.items(), strict=True):
        _draw_points(axes, groups)
        _format_axes(axes)
        axes.set(title=title, xlabel=f"{timed}, seconds", ylabel="test accuracy %")
    figure.savefig(path, dpi=110)


def _sort_into_panels(record: Record) -> dict[str, Groups]:
    """Gather the runs that have an accuracy, by the title of their panel."""
    panels: dict[str, Groups] = {}
    for section in _PLOTTED_SECTIONS:
        for (recipe, baseline), rows in group_rows(record, section).items():
            # The one run on the USPS data set has nothing to be compared with.
            if column(rows, "accuracy") and recipe != USPS_WORKLOAD:
                panel = panels.setdefault(_panel_title(recipe), {})
                panel[recipe, baseline] = rows
    return panels


def _panel_title(recipe: str) -> str:
    """Name a recipe's data set. The user's own recipes share one panel."""
    if recipe in ("svhn_fast", "svhn_best"):
        return "SVHN"
    if recipe in readers.RECIPES:
        return "SVHN's whole numbers"
    prefix = recipe.split("_")[0]
    return {"mnist": "MNIST", "svhn": "Grey SVHN subset"}.get(prefix, "Recipes")


def _draw_points(axes: Axes, groups: Groups) -> None:
    """Draw a point for each group, in its recipe's colour and with its baseline's marker."""
    recipes = list(dict.fromkeys(recipe for recipe, _ in groups))
    baselines = list(dict.fromkeys(baseline for _, baseline in groups))
    for (recipe, baseline), rows in groups.items():
        accuracies = column(rows, "accuracy", 100)
        is_ours = baseline == OURS.name
        marker = _BASELINE_MARKERS[baselines.index(baseline) % len(_BASELINE_MARKERS)]
        axes.errorbar(
            statistics.median(_seconds(rows)),
            statistics.mean(accuracies),
            yerr=statistics.stdev(accuracies) if len(accuracies) > 1 else None,
            fmt="o" if is_ours else marker,
            fillstyle="full" if is_ours else "none",
            color=f"C{recipes.index(recipe)}",
            capsize=3 if len(set(accuracies)) > 1 else 0,
            label=_legend_label(rows[0]).replace("$", r"\$"),  # A bare $ would start a formula.
        )


def _legend_label(row: Row) -> str:
    """Name a point. In the `records` suite, a baseline's name already says what its recipe is."""
    if row["baseline"] == OURS.name:
        return row["workload"]
    if row["section"] == "records":
        return row["baseline"]
    return f"{row['workload']}, {row['baseline']}"


def _seconds(rows: Sequence[Row]) -> list[float]:
    """Give the times to plot: those of training in the `records` suite, or else of the process."""
    if rows[0]["section"] == "records":
        return training_seconds(rows)
    return column(warm_rows(rows), "process") or column(rows, "process")


def _format_axes(axes: Axes) -> None:
    """Give a panel a logarithmic time axis with plain numbers, a grid, and a legend below it."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / _TIME_MARGIN, high * _TIME_MARGIN)
    ticks_in_a_decade = (1, 3) if high > _WIDE_TIME_RANGE * low else (1, 2, 3, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=ticks_in_a_decade))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False)
