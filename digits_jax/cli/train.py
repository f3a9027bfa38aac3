"""`digits-jax train`: train a recipe, and show how well it did."""

import logging
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from digits_jax.cli import terminal
from digits_jax.cli.override_flags import Overrides, format_overrides
from digits_jax.cli.shared_flags import add_recipe_flag
from digits_jax.config.recipes import find_recipe
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.train import train
from digits_jax.runtime import distributed


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = (
        "Override any field, as in --config.train.epochs=20. `digits-jax config` lists the fields."
    )
    add_recipe_flag(parser, required=True)
    parser.add_argument("--workdir", help="the run's folder (default: a new one under runs)")
    parser.add_argument(
        "--profile", action="store_true", help="save a JAX trace of the start of the run"
    )
    group = parser.add_argument_group("several processes", "Start the same command in each.")
    group.add_argument(
        "--distributed", action="store_true", help="get the settings below from the cluster"
    )
    group.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    group.add_argument("--processes", type=int, help="how many processes there are")
    group.add_argument("--process-id", type=int, help="this process's number, counted from 0")
    group.add_argument(
        "--local-device-ids",
        type=_parse_device_ids,
        metavar="0,1",
        help="the GPUs that this process takes",
    )


def run(flags: Namespace, overrides: Overrides) -> None:
    """Train the recipe, and show its results.

    Args:
        flags: The values of this command's flags.
        overrides: The config fields to change.
    """
    cluster = (flags.coordinator, flags.processes, flags.process_id, flags.local_device_ids)
    if flags.distributed or any(setting is not None for setting in cluster):
        distributed.connect(*cluster)
    config = load_config(flags.config, overrides)
    name = find_recipe(flags.config).path.stem
    # The run records a command that repeats it. Flags that came from a flagfile are written out.
    words = ["digits-jax", "train", f"--config={flags.config}", *format_overrides(overrides)]
    # Of several processes, only the first one reports.
    log_level = logging.INFO if distributed.is_leader() else logging.ERROR
    with terminal.live_progress(log_level) as progress:
        finished = train(
            config, flags.workdir, progress, command=shlex.join(words), profile=flags.profile
        )
    if distributed.is_leader():
        terminal.show_results(name, finished.results, f"The run is in {finished.workdir}")


def _parse_device_ids(text: str) -> list[int]:
    """Parse whole numbers with commas between them."""
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"give numbers with commas, as in 0,1, not '{text}'") from None
