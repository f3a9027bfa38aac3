"""The command line: flags in, one library call, errors out."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from jax.errors import JaxRuntimeError

from digits_jax import terminal
from digits_jax.demo import run_demo
from digits_jax.errors import DigitsError
from digits_jax.evaluation.tables import wall_clock_table
from digits_jax.experiment import train
from digits_jax.recipes import bundled_recipes, load_config, parse_overrides
from digits_jax.runtime import configure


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
    commands.add_parser("demo", help="compare five models on the bundled MNIST")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments and arguments[0].startswith(("--config", "--workdir")):
        arguments.insert(0, "train")
    parser = _parser()
    flags, others = parser.parse_known_args(arguments)
    if others and flags.command != "train":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    configure()
    try:
        if flags.command == "demo":
            with terminal.live_progress() as progress:
                results = run_demo(progress)
            terminal.show(wall_clock_table(results))
        else:
            config = load_config(flags.config, parse_overrides(others))
            with terminal.live_progress() as progress:
                run = train(config, flags.workdir, progress)
            terminal.show_run(Path(flags.config).stem, run)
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
