"""`digits-jax sweep`: try several values of config fields, and test only the best.

Each combination of values is a trial. Trials are ranked on validation data.
"""

import logging
from argparse import ArgumentParser, Namespace

from digits_jax.cli import terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.cli.shared_flags import add_recipe_flag
from digits_jax.errors import ConfigError, DivergedError
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.search_space import Space, parse_values
from digits_jax.experiments.sweep import sweep


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = "Set other fields as for train: --config.train.epochs=20."
    add_recipe_flag(parser, required=True)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="FIELD=VALUES",
        help="such as model.dropout=0,0.5 or model.hidden_sizes=[64],[128,32]; with --trials,"
        " also a range: model.dropout=0:0.5 or optimizer.learning_rate=1e-4:1e-2:log",
    )
    parser.add_argument(
        "--trials", type=int, help="draw this many at random (default: try every combination)"
    )
    parser.add_argument("--seeds", type=int, default=1, help="runs of each trial (default: 1)")
    parser.add_argument("--workdir", help="the sweep's folder (default: a new one under runs)")


def run(flags: Namespace, overrides: Overrides) -> None:
    """Run the sweep, and show its trials and its winner.

    Args:
        flags: The values of this command's flags.
        overrides: The config fields to change in every trial.

    Raises:
        DivergedError: No trial was good enough to win.
    """
    space = _parse_search_space(flags.vary)
    config = load_config(flags.config, overrides)
    # Only warnings are shown, since a line for every epoch of every trial would be too much.
    with terminal.live_progress(logging.WARNING) as progress:
        result = sweep(
            config, space, flags.workdir, progress, seeds=flags.seeds, trials=flags.trials
        )
    terminal.show(*result.trials.tables(), *result.winners.tables())
    terminal.show(f"The sweep is in {result.workdir}")
    if not result.winners.rankings:
        raise DivergedError("No trial finished and beat guessing on every seed, so none wins.")


def _parse_search_space(vary_flags: list[str]) -> Space:
    """Turn each `FIELD=VALUES` of `--vary` into the values to try for that field."""
    space = {}
    for text in vary_flags:
        name, _, values = text.removeprefix("config.").partition("=")
        if name in space:
            raise ConfigError("--vary names a field twice. List its values once, with commas.")
        space[name] = parse_values(values)
    return space
