"""Time the recipes, their peers or their scaling, and write JSON, Markdown and a plot."""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import report
from benchmarks.plot import plot
from benchmarks.session import Session
from benchmarks.suites import peers, prediction, recipes, records, scaling, sweeps, writeups
from digits_jax import configure, load_config
from digits_jax.cli import terminal
from digits_jax.errors import DigitsError, RunFolderError
from digits_jax.report.tables import Table
from digits_jax.storage.files import writing

SUITES = {
    "writeups": writeups.measure,
    "peers": peers.measure,
    "scaling": scaling.measure,
    "records": records.measure,
    "sweeps": sweeps.measure,
    "prediction": prediction.measure,
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--suite", choices=SUITES, default="writeups")
    what.add_argument("--config", nargs="+", action="extend", help="recipes of your own, or names")
    parser.add_argument(
        "--seeds", type=int, help="seeds a recipe (default: 10, 3 or 1, by its time)"
    )
    parser.add_argument("--quick", action="store_true", help="rough figures in under two minutes")
    parser.add_argument("--python", help="in the peers suite, also time digits_jax in this Python")
    parser.add_argument(
        "--out", type=Path, help="the folder to write (default: a new one under runs)"
    )
    return parser


def main() -> int:
    parser = _parser()
    flags = parser.parse_args()
    if flags.seeds is not None and flags.seeds < 1:
        parser.error("--seeds must be 1 or more")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers need the GPU too.
    configure()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(flags)
    except DigitsError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


def _run(flags: argparse.Namespace) -> int:
    for recipe in flags.config or ():
        load_config(recipe)  # A mistake in the last must not wait for the first to finish.
    suite = "recipes" if flags.config else flags.suite
    folder = flags.out or Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-benchmark")
    if (target := folder / f"{suite}.json").exists():
        raise RunFolderError(f"{target} exists. Choose another --out, or delete it.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch, terminal.live_progress() as progress:
        session = Session(
            suite, target, Path(scratch), progress, quick=flags.quick, seeds=flags.seeds
        )
        if flags.python:
            session.add_python(flags.python)
        try:
            if flags.config:
                recipes.measure(session, flags.config)
            else:
                SUITES[suite](session)
            session.record["complete"] = True
        except KeyboardInterrupt:
            pass  # The rows so far are still reported.
        session.save()

    record = session.record
    for each in report.tables(record):
        terminal.show(Table(each.header, each.rows, each.title))
    target.with_suffix(".md").write_text(report.markdown(record), encoding="utf-8")
    plot(record, target.with_suffix(".png"))
    terminal.show(report.conditions(record), f"The results are in {folder}")
    if not record["complete"]:
        return 130
    return int(not record["rows"] or any(row.get("missing") == "failed" for row in record["rows"]))


if __name__ == "__main__":
    sys.exit(main())
