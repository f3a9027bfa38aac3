"""Accuracy against time, a panel a data set."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from benchmarks.contenders import OURS
from benchmarks.suites import records
from benchmarks.summary import Row, grouped, values, warm

Groups = dict[tuple[str, str], list[Row]]


def plot(record: dict[str, Any], path: Path) -> None:
    """Nothing is written for a record with no accuracies."""
    groups = grouped(record, "recipes") | grouped(record, "command") | grouped(record, "records")
    panels: dict[str, Groups] = {}
    for key, rows in groups.items():
        if values(rows, "accuracy") and key[0] != records.USPS:
            panels.setdefault(_panel(key[0]), {})[key] = rows
    if not panels:
        return
    figure = Figure(figsize=(4.6 * len(panels) + 1, 4.8), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw(axes, panels[title])
        timed = "training" if record["suite"] == "records" else "whole command"
        axes.set(title=title, xlabel=f"{timed}, seconds", ylabel="test accuracy %")
    figure.savefig(path, dpi=110)


def _draw(axes: Axes, groups: Groups) -> None:
    """A colour a recipe. Ours are dots, and each peer has a mark of its own."""
    recipes, peers = (list(dict.fromkeys(names)) for names in zip(*groups, strict=True))
    for (recipe, contender), rows in groups.items():
        scores, ours = values(rows, "accuracy", 100), contender == OURS.name
        label = (
            recipe
            if ours
            else contender
            if "records" in rows[0]["section"]
            else f"{recipe}, {contender}"
        )
        axes.errorbar(
            statistics.median(_seconds(rows)),
            statistics.mean(scores),
            statistics.stdev(scores) if len(scores) > 1 else None,
            fmt="o" if ours else "+x^sDv*P"[peers.index(contender) % 8],
            fillstyle="full" if ours else "none",
            color=f"C{recipes.index(recipe)}",
            capsize=3 * (len(set(scores)) > 1),
            label=label.replace("$", r"\$"),
        )
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.3, high * 1.3)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high > 30 * low else (1, 2, 3, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False)


def _seconds(rows: Sequence[Row]) -> list[float]:
    if rows[0]["section"] == "records":
        return records.training_seconds(rows)
    return values(warm(rows), "process") or values(rows, "process")


def _panel(recipe: str) -> str:
    if recipe in ("svhn_fast", "svhn_best"):
        return "SVHN"
    return {"mnist": "MNIST", "svhn": "Grey SVHN subset"}.get(recipe.split("_")[0], "Recipes")
