"""A recorded suite as tables, Markdown and a plot."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from benchmarks.suites import peers, recipes, scaling, writeups
from benchmarks.summary import Table, grouped, values, warm

Record = dict[str, Any]

_TABLES: dict[str, Callable[[Record], list[Table]]] = {
    "writeups": writeups.tables,
    "peers": peers.tables,
    "scaling": scaling.tables,
    "recipes": recipes.tables,
}


def tables(record: Record) -> list[Table]:
    return [table for table in _TABLES[record["suite"]](record) if table.rows]


def conditions(record: Record) -> str:
    machine = record["machine"]
    device = machine["device"]
    accelerator = "" if device["platform"] == "cpu" else f", with {device['kind']}"
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    sentences = [
        f"Measured on {record['date']} on {device['cores']} cores of {machine['processor']}"
        f"{accelerator}, whose matrix-product ceiling was {machine['flops'] / 1e9:,.0f} GFLOP/s.",
        f"Versions: {versions}.",
        *["This is the quick form: its work is cut short, and its figures are rough."]
        * record["quick"],
        *["The suite was stopped before its end."] * (not record["complete"]),
        *record["notes"],
    ]
    return " ".join(sentences)


def markdown_table(table: Table) -> str:
    rule = ["---", *["--:"] * (len(table.header) - 1)]
    lines = (
        [cell.replace("|", r"\|") for cell in line] for line in (table.header, rule, *table.rows)
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(record: Record) -> str:
    parts = (f"## {table.title}\n\n{markdown_table(table)}" for table in tables(record))
    return "\n\n".join((f"# Benchmark: {record['suite']}", conditions(record), *parts)) + "\n"


def plot(record: Record, path: Path) -> bool:
    """Accuracy against the time of whole commands. False if the record has none."""
    groups = grouped(record, "recipes") | grouped(record, "command")
    if not (groups := {key: rows for key, rows in groups.items() if values(rows, "accuracy")}):
        return False
    panels = sorted({_panel(recipe) for recipe, _ in groups})
    colours = {recipe: f"C{i}" for i, recipe in enumerate(dict.fromkeys(r for r, _ in groups))}
    figure = Figure(figsize=(5.5 * len(panels), 4.6), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for (recipe, contender), rows in groups.items():
            if _panel(recipe) == panel:
                scores, ours = values(rows, "accuracy", 100), contender == "digits_jax"
                axes.errorbar(
                    statistics.median(values(warm(rows), "process") or values(rows, "process")),
                    statistics.mean(scores),
                    statistics.stdev(scores) if len(scores) > 1 else None,
                    fmt="o" if ours else "x",
                    color=colours[recipe],
                    capsize=3 * (len(set(scores)) > 1),
                    label=(recipe if ours else f"{recipe}, {contender}").replace("$", r"\$"),
                )
        axes.set(
            title=panel, xscale="log", xlabel="whole command, seconds", ylabel="test accuracy %"
        )
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.3, high * 1.3)
        ticks = [
            t
            for t in (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 500, 1000, 3000)
            if low / 1.3 <= t <= high * 1.3
        ]
        axes.set_xticks(ticks)
        axes.set_xticks([], minor=True)
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.grid(alpha=0.3)
        axes.legend(
            fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.15), frameon=False
        )
    figure.savefig(path, dpi=110)
    return True


def _panel(recipe: str) -> str:
    return {"mnist": "MNIST", "svhn": "Grey SVHN"}.get(recipe.split("_")[0], "Recipes")
