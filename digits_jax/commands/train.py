"""Run a recipe. This is the default command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax import terminal
from digits_jax.experiment import train
from digits_jax.recipes import bundled_recipes, load_config


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "Override any field, as in --config.train.epochs=20."
    parser.add_argument(
        "--config", required=True, help=f"a config file, or one of {', '.join(bundled_recipes())}"
    )
    parser.add_argument("--workdir", help="the run's folder (default: a new one under runs)")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    config = load_config(flags.config, overrides)
    with terminal.live_progress() as progress:
        done = train(config, flags.workdir, progress)
    terminal.show_results(Path(flags.config).stem, done.results, f"The run is in {done.workdir}")
