"""`digits-jax compare`: put runs side by side, and say whether their differences are real."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.experiments.compare import compare
from digits_jax.report.comparison import Comparison
from digits_jax.storage.files import explain_write_errors


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run, a sweep or a folder of runs")
    parser.add_argument(
        "--curves", type=Path, help="the PNG file for the learning curves (default: under runs)"
    )


def run(flags: Namespace, overrides: Overrides) -> None:
    """Show the runs' scores and the fields in which they differ, and save their curves.

    Args:
        flags: The values of this command's flags.
        overrides: Empty, since this command takes no config fields.
    """
    comparison = compare(flags.runs)
    terminal.show(*comparison.tables())
    differing_fields = comparison.differing_fields()
    if differing_fields.rows:
        terminal.show(differing_fields)
    kinds = {ranking.entries[0].runs[0].is_reader for ranking in comparison.rankings}
    if len(kinds) > 1:
        terminal.show(
            "A reader is scored on whole strings and a classifier on classes, so their tables"
            " don't compare."
        )
    if len(comparison.rankings) > len(kinds):
        terminal.show("These runs were scored on different data, so the tables don't compare.")
    default_path = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-curves.png")
    _save_curves(comparison, flags.curves or default_path)


def _save_curves(comparison: Comparison, path: Path) -> None:
    """Save a figure of learning curves for each table of runs. Several figures are numbered."""
    from digits_jax.report.figures import overlaid  # Matplotlib is slow to import.

    for number, ranking in enumerate(comparison.rankings, start=1):
        figure = overlaid({entry.name: entry.runs for entry in ranking.entries})
        if not figure:
            continue
        file = path.with_stem(f"{path.stem}-{number}") if len(comparison.rankings) > 1 else path
        with explain_write_errors(file):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(figure.to_png())
        terminal.show(f"The curves are in {file}")
