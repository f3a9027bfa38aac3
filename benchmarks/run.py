"""The command that runs a suite of benchmarks, and writes its results as JSON, Markdown and a plot.

    python -m benchmarks.run --suite=peers --quick

docs/benchmarks.md lists the suites and the flags.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.baselines.catalogue import ours_under
from benchmarks.harness.record import Record
from benchmarks.harness.session import Session
from benchmarks.reporting import markdown
from benchmarks.reporting.plot import plot_accuracy_against_time
from benchmarks.suites import (
    peers,
    prediction,
    readers,
    recipes,
    records,
    scaling,
    sweeps,
    writeups,
)
from digits_jax import configure, load_config
from digits_jax.cli import terminal
from digits_jax.errors import DigitsError, RunFolderError
from digits_jax.report.tables import Table
from digits_jax.storage.files import explain_write_errors

SUITES = {
    "writeups": writeups.measure,
    "peers": peers.measure,
    "scaling": scaling.measure,
    "records": records.measure,
    "readers": readers.measure,
    "sweeps": sweeps.measure,
    "prediction": prediction.measure,
}

_FAILED = 1
_INTERRUPTED = 130  # The usual exit status after Ctrl-C.


def main() -> int:
    """Run the suite that the command line names.

    Returns:
        The exit status: 0 for success, 1 if a measurement failed or none could be taken, and 130
        if the suite was stopped.
    """
    flags = _parse_flags()
    # JAX would take most of a GPU's memory at once, but the measured processes need it too.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    configure()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Treat `kill` like Ctrl-C.
    try:
        # Check every recipe first, so that a mistake in the last doesn't wait for the others.
        for recipe in flags.config or ():
            load_config(recipe)
        suite = "recipes" if flags.config else flags.suite
        record_file = _choose_record_file(suite, flags.out)
        record = _measure(suite, record_file, flags)
        _report(record, record_file)
    except DigitsError as error:
        print(f"error: {error}", file=sys.stderr)
        return _FAILED
    return _exit_status(record)


def _parse_flags() -> argparse.Namespace:
    """Read the command line. A mistake in it ends the process with a message."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.run",
        description="Run a suite of benchmarks, and write JSON, Markdown and a plot.",
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--suite", choices=SUITES, default="writeups", help="the suite to run (default: writeups)"
    )
    what.add_argument(
        "--config", nargs="+", action="extend", help="time these recipes or config files instead"
    )
    parser.add_argument(
        "--seeds", type=int, help="seeds for each recipe (default: 10, 3 or 1, by its time)"
    )
    parser.add_argument("--quick", action="store_true", help="rough figures in under two minutes")
    parser.add_argument("--python", help="in the peers suite, also time digits_jax in this Python")
    parser.add_argument(
        "--only",
        choices=readers.RECIPES,
        help="in the readers suite, measure this recipe and keep the other's published rows",
    )
    parser.add_argument(
        "--out", type=Path, help="the folder to write (default: a new one under runs)"
    )
    flags = parser.parse_args()
    if flags.seeds is not None and flags.seeds < 1:
        parser.error("--seeds must be 1 or more")
    if flags.only and flags.suite != "readers":
        parser.error("--only needs --suite=readers")
    return flags


def _choose_record_file(suite: str, folder: Path | None) -> Path:
    """Make the output folder, and name a JSON file in it. Earlier results are never replaced."""
    folder = folder or Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-benchmark")
    record_file = folder / f"{suite}.json"
    if record_file.exists():
        raise RunFolderError(f"{record_file} exists. Choose another --out, or delete it.")
    with explain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return record_file


def _measure(suite: str, record_file: Path, flags: argparse.Namespace) -> Record:
    """Take the suite's measurements, until it ends or the user stops it."""
    with tempfile.TemporaryDirectory() as scratch, terminal.live_progress() as progress:
        session = Session(
            suite, record_file, Path(scratch), progress, quick=flags.quick, seeds=flags.seeds
        )
        if flags.python:
            session.other_pythons.append(ours_under(flags.python))
        try:
            if flags.config:
                recipes.measure(session, flags.config)
            elif flags.only:
                readers.measure(session, flags.only)
            else:
                SUITES[suite](session)
            session.record["complete"] = True
        except KeyboardInterrupt:
            pass  # The rows so far are still reported.
        session.save()
    return session.record


def _report(record: Record, record_file: Path) -> None:
    """Print the tables, and write them and the plot beside the JSON file."""
    for table in markdown.make_tables(record):
        terminal.show(Table(table.header, table.lines, table.title))
    record_file.with_suffix(".md").write_text(markdown.format_page(record), encoding="utf-8")
    plot_accuracy_against_time(record, record_file.with_suffix(".png"))
    terminal.show(markdown.describe_conditions(record), f"The results are in {record_file.parent}")


def _exit_status(record: Record) -> int:
    """Choose the exit status. A library that isn't installed doesn't count as a failure."""
    if not record["complete"]:
        return _INTERRUPTED
    rows = record["rows"]
    if not rows or any(row.get("missing") == "failed" for row in rows):
        return _FAILED
    return 0


if __name__ == "__main__":
    sys.exit(main())
