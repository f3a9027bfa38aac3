"""Results as tables, for a terminal, a page or a benchmark."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Results = Mapping[str, Any]

NONE = "-"


class Table(NamedTuple):
    """Names on the left, and figures on the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""


def mean_and_sd(numbers: Sequence[float], decimals: int = 2) -> str:
    if not numbers:
        return NONE
    spread = f" ± {statistics.stdev(numbers):.{decimals}f}" if len(numbers) > 1 else ""
    return f"{statistics.mean(numbers):.{decimals}f}{spread}"


def class_table(results: Results) -> Table:
    columns = [results[key] for key in ("class_names", "precision", "recall")]
    if results.get("unread"):  # The confusion matrix leaves those pictures out.
        columns.append(results["class_counts"][results["split"]])
    else:
        columns.append(list(map(sum, results["confusion"])))
    return Table(
        ("class", "precision", "recall", "images"),
        [
            (name, f"{precision:.2%}", f"{recall:.2%}", f"{count:,}")
            for name, precision, recall, count in zip(*columns, strict=True)
        ],
    )


def confusion_table(results: Results) -> Table:
    names = results["class_names"]
    rows = [(name, *map(str, row)) for name, row in zip(names, results["confusion"], strict=True)]
    return Table(("true \\ predicted", *names), rows)


def wall_clock_table(entries: Mapping[str, Sequence[Results]], title: str = "") -> Table:
    """Each entry's accuracy over its seeds, beside the median seconds of each phase."""
    phases, rows = ("load", "compile", "train", "evaluate", "total"), []
    for name, seeds in entries.items():
        scores = [100 * run["accuracy"] for run in seeds if run["accuracy"] is not None]
        lost = [run["status"] for run in seeds if run["status"] != "finished"]
        seconds = (statistics.median(run["seconds"][phase] for run in seeds) for phase in phases)
        accuracy = f"{len(lost)} {lost[0]}" if lost else mean_and_sd(scores)
        rows.append((name, str(len(seeds)), accuracy, *(f"{each:.2f}" for each in seconds)))
    split = next(iter(entries.values()))[0]["split"]
    header = (
        "run",
        "seeds",
        f"{split or ''} accuracy %".strip(),
        *(f"{phase} s" for phase in phases),
    )
    return Table(header, rows, title)
