"""Search over config fields and seeds, and test only the winner."""

import logging
from argparse import ArgumentParser, Namespace

from digits_jax.cli import terminal
from digits_jax.errors import ConfigError, DivergedError
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.search_space import parse_values
from digits_jax.experiments.sweep import sweep


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "Fix other fields as for train: --config.train.epochs=20."
    parser.add_argument("--config", required=True, help="a recipe's name or a config file")
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="FIELD=VALUES",
        help="such as model.dropout=0,0.5 or model.hidden_sizes=[64],[128,32]; with --trials,"
        " also a range: model.dropout=0:0.5 or optimizer.learning_rate=1e-4:1e-2:log",
    )
    parser.add_argument("--trials", type=int, help="draw this many at random (default: the grid)")
    parser.add_argument("--seeds", type=int, default=1, help="runs of each trial (default: 1)")
    parser.add_argument("--workdir", help="the sweep's folder (default: a new one under runs)")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    pairs = [text.removeprefix("config.").partition("=") for text in flags.vary]
    if len(space := {name: parse_values(values) for name, _, values in pairs}) < len(pairs):
        raise ConfigError("--vary names a field twice. List its values once, with commas.")
    config = load_config(flags.config, overrides)
    with terminal.live_progress(
        logging.WARNING
    ) as progress:  # Every epoch of every trial is too much.
        done = sweep(config, space, flags.workdir, progress, seeds=flags.seeds, trials=flags.trials)
    terminal.show(*done.trials.tables(), *done.winners.tables(), f"The sweep is in {done.workdir}")
    if not done.winners.rankings:
        raise DivergedError("No trial finished and beat guessing on every seed, so none wins.")
