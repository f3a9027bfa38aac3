"""The command line: flags in, one library call, errors out."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from jax.errors import JaxRuntimeError

from digits_jax import terminal
from digits_jax.data.dataset import settle
from digits_jax.data.sources import read_raw
from digits_jax.demo import run_demo
from digits_jax.errors import DigitsError
from digits_jax.evaluation import inspection
from digits_jax.evaluation.tables import wall_clock_table
from digits_jax.experiment import train
from digits_jax.recipes import bundled_recipes, data_config, load_config, parse_overrides
from digits_jax.runtime import configure
from digits_jax.scoring import evaluate


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="digits-jax", description="Digit recognition in JAX.")
    commands = parser.add_subparsers(dest="command", required=True)
    training = commands.add_parser(
        "train",
        help="run a recipe (the default command)",
        usage="digits-jax train --config=RECIPE [--config.FIELD=VALUE ...] [--workdir=DIR]",
        epilog="Override any field, as in --config.train.epochs=20 or --config.data.source=mnist.",
        allow_abbrev=False,
    )
    training.add_argument(
        "--config", required=True, help=f"a config file, or one of {', '.join(bundled_recipes())}"
    )
    training.add_argument("--workdir", help="the run's folder (default: a new one under runs)")
    fields = "Fields of config.data settle what a file leaves in doubt: --config.data.label=last."
    evaluating = commands.add_parser(
        "evaluate", help="score a run on other labelled data", epilog=fields, allow_abbrev=False
    )
    evaluating.add_argument("--model", required=True, help="a run's folder")
    evaluating.add_argument("--data", required=True, help="a data set's name, a file or a folder")
    evaluating.add_argument("--format", choices=("table", "json"), default="table")
    inspecting = commands.add_parser(
        "inspect", help="show what a source holds", epilog=fields, allow_abbrev=False
    )
    inspecting.add_argument("source", help="a data set's name, a file or a folder")
    inspecting.add_argument("--sheet", type=Path, help="the PNG of samples (default: under runs)")
    commands.add_parser("demo", help="compare five models on the bundled MNIST")
    return parser


def _train(flags: argparse.Namespace, overrides: dict[str, str]) -> None:
    config = load_config(flags.config, overrides)
    with terminal.live_progress() as progress:
        run = train(config, flags.workdir, progress)
    terminal.show_results(Path(flags.config).stem, run.results, f"The run is in {run.workdir}")


def _evaluate(flags: argparse.Namespace, overrides: dict[str, str]) -> None:
    with terminal.live_progress() as progress:
        results = evaluate(flags.model, flags.data, overrides, progress)
    if flags.format == "json":
        print(json.dumps(results, indent=2))
    else:
        terminal.show_results(Path(flags.model).name, results)


def _inspect(flags: argparse.Namespace, overrides: dict[str, str]) -> None:
    data = data_config(flags.source, overrides)
    with terminal.live_progress() as progress:
        source = settle(raw := read_raw(data, progress), data)
    terminal.show(*inspection.tables(source, raw))
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{Path(flags.source).stem}.png"
    inspection.save_sheet(source, sheet := flags.sheet or Path("runs", name))
    terminal.show(f"A sheet of samples is in {sheet}")


def _demo(flags: argparse.Namespace, overrides: dict[str, str]) -> None:
    with terminal.live_progress() as progress:
        results = run_demo(progress)
    terminal.show(wall_clock_table(results))


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments and arguments[0].startswith(("--config", "--workdir")):
        arguments.insert(0, "train")
    parser = _parser()
    flags, others = parser.parse_known_args(arguments)
    if others and flags.command == "demo":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    configure()
    try:
        commands = {"train": _train, "evaluate": _evaluate, "inspect": _inspect, "demo": _demo}
        commands[flags.command](flags, parse_overrides(others))
    except DigitsError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, JaxRuntimeError) as error:
        if isinstance(error, JaxRuntimeError) and "out of memory" not in str(error).lower():
            raise
        print("error: Out of memory. Try a smaller model, batch or data set.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
