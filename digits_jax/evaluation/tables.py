"""Results as tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

Results = Mapping[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Names on the left and figures on the right. No cell is read as markup."""
    built = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
    for position, name in enumerate(header):
        built.add_column(Text(name), justify="right" if position else "left", overflow="fold")
    for row in rows:
        built.add_row(*(Text(str(cell)) for cell in row))
    return built


def class_table(results: Results) -> Table:
    columns = (results[key] for key in ("class_names", "precision", "recall", "confusion"))
    return table(
        ("class", "precision", "recall", "images"),
        (
            (name, f"{precision:.2%}", f"{recall:.2%}", f"{sum(counts):,}")
            for name, precision, recall, counts in zip(*columns, strict=True)
        ),
    )


def confusion_table(results: Results) -> Table:
    names = results["class_names"]
    rows = ((name, *counts) for name, counts in zip(names, results["confusion"], strict=True))
    return table(("true \\ predicted", *names), rows)


def wall_clock_table(runs: Mapping[str, Results]) -> Table:
    """Each run's test accuracy beside the seconds of each phase."""
    phases = ("load", "compile", "train", "evaluate", "total")
    return table(
        ("run", "test accuracy", *(f"{phase} s" for phase in phases)),
        (
            (name, f"{run['accuracy']:.2%}", *(f"{run['seconds'][p]:.2f}" for p in phases))
            for name, run in runs.items()
        ),
    )
