"""Arranging results as tables of text, which a terminal, a web page or a benchmark then shows."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Results = Mapping[str, Any]  # The contents of a run's results.json.

EMPTY_CELL = "-"  # What a cell shows when it has no value.

_TIMED_PHASES = ("load", "compile", "train", "evaluate", "total")


class Table(NamedTuple):
    """A table whose first column holds names, and whose other columns usually hold numbers.

    Attributes:
        header: The heading of each column.
        rows: The text of each cell, row by row.
        title: A line to show above the table, if any.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""


def format_mean_and_sd(numbers: Sequence[float], decimals: int = 2) -> str:
    """Write the mean and standard deviation of some numbers, as in "99.20 ± 0.05".

    Args:
        numbers: The numbers, such as a model's accuracy with each seed.
        decimals: How many decimal places to show.

    Returns:
        The text. For one number it is just that number, and for none it is a dash.
    """
    if not numbers:
        return EMPTY_CELL
    mean = f"{statistics.mean(numbers):.{decimals}f}"
    if len(numbers) == 1:
        return mean
    return f"{mean} ± {statistics.stdev(numbers):.{decimals}f}"


def make_class_table(results: Results) -> Table:
    """Make a table of each class's precision, recall and number of images.

    Precision is the share of the predictions of a class that were right. Recall is the share of a
    class's images that were predicted correctly.

    Args:
        results: The results of a run that was scored.

    Returns:
        A table with a row for each class.
    """
    if results["unread"]:
        # Some pictures showed no digit, or several. The confusion matrix leaves those out.
        image_counts = results["class_counts"][results["split"]]
    else:
        image_counts = [sum(row) for row in results["confusion"]]
    columns = (results["class_names"], results["precision"], results["recall"], image_counts)
    rows = [
        (name, f"{precision:.2%}", f"{recall:.2%}", f"{count:,}")
        for name, precision, recall, count in zip(*columns, strict=True)
    ]
    return Table(("class", "precision", "recall", "images"), rows)


def make_confusion_table(results: Results) -> Table:
    """Make a table of the confusion matrix, which counts how often each class was taken for each.

    Args:
        results: The results of a run that was scored.

    Returns:
        A table with a row for each true class, and a column for each predicted class.
    """
    class_names = results["class_names"]
    rows = []
    for name, counts in zip(class_names, results["confusion"], strict=True):
        cells = [str(count) for count in counts]
        rows.append((name, *cells))
    return Table(("true \\ predicted", *class_names), rows)


def make_wall_clock_table(entries: Mapping[str, Sequence[Results]], title: str = "") -> Table:
    """Make a table of accuracy, and of the seconds that each phase of a run took.

    Args:
        entries: For each row's name, the results of its runs, one for each seed. All of them must
            have been scored on the same split.
        title: The table's title.

    Returns:
        A table that gives each entry's mean accuracy and median seconds over its seeds. For readers
        it also gives the mean character error rate.
    """
    # A classifier has no such rate, and nor do labels that are all empty.
    has_error_rates = any(run.get("characters") for runs in entries.values() for run in runs)
    rows = []
    for name, runs in entries.items():
        scores = [_format_accuracy(runs)]
        if has_error_rates:
            scores.append(_format_character_error_rate(runs))
        seconds = [_format_median_seconds(runs, phase) for phase in _TIMED_PHASES]
        rows.append((name, str(len(runs)), *scores, *seconds))

    first_entry = next(iter(entries.values()))
    split = first_entry[0]["split"]
    score_headings = [f"{split} accuracy %" if split else "accuracy %"]
    if has_error_rates:
        score_headings.append("character error rate %")
    phase_headings = [f"{phase} s" for phase in _TIMED_PHASES]
    return Table(("run", "seeds", *score_headings, *phase_headings), rows, title)


def _format_character_error_rate(runs: Sequence[Results]) -> str:
    """Write the runs' character error rate in percent, unless one of them has none."""
    if not all("character_error_rate" in run for run in runs):
        return EMPTY_CELL
    return format_mean_and_sd([100 * run["character_error_rate"] for run in runs])


def _format_accuracy(runs: Sequence[Results]) -> str:
    """Write the runs' accuracy in percent or, if any failed, how many did, as in "2 diverged"."""
    failures = [run["status"] for run in runs if run["status"] != "finished"]
    if failures:
        return f"{len(failures)} {failures[0]}"
    return format_mean_and_sd(
        [100 * run["accuracy"] for run in runs if run["accuracy"] is not None]
    )


def _format_median_seconds(runs: Sequence[Results], phase: str) -> str:
    """Write the median time that the runs spent in one phase."""
    median = statistics.median(run["seconds"][phase] for run in runs)
    return f"{median:.2f}"
