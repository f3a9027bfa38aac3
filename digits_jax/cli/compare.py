"""Put runs side by side, and say whether their differences are real."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import terminal
from digits_jax.experiments.compare import compare
from digits_jax.storage.files import writing

TAKES_FIELDS = False


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run, a sweep or a folder of runs")
    parser.add_argument("--curves", type=Path, help="the PNG of curves (default: under runs)")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    from digits_jax.report.figures import overlaid  # Matplotlib is slow to import.

    comparison = compare(flags.runs)
    terminal.show(*comparison.tables())
    if (fields := comparison.differing_fields()).rows:
        terminal.show(fields)
    if several := len(comparison.rankings) > 1:
        terminal.show("These runs were scored on different data, so the tables don't compare.")
    path = flags.curves or Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-curves.png")
    for number, ranking in enumerate(comparison.rankings, 1):
        if figure := overlaid({entry.name: entry.runs for entry in ranking.entries}):
            file = path.with_stem(f"{path.stem}-{number}") if several else path
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(figure._repr_png_())
            terminal.show(f"The curves are in {file}")
