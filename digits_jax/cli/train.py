"""Run a recipe. This is the default command."""

import logging
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from digits_jax.cli import terminal
from digits_jax.config.recipes import bundled_recipes
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.train import train
from digits_jax.runtime import distributed


def add_flags(parser: ArgumentParser) -> None:
    """Add this command's flags to `parser`."""
    parser.epilog = "Override any field, as in --config.train.epochs=20."
    parser.add_argument(
        "--config", required=True, help=f"a config file, or one of {', '.join(bundled_recipes())}"
    )
    parser.add_argument("--workdir", help="the run's folder (default: a new one under runs)")
    parser.add_argument("--profile", action="store_true", help="save a JAX trace of its start")
    several = parser.add_argument_group("several processes", "Start the same command in each.")
    several.add_argument(
        "--distributed", action="store_true", help="find the rest from the cluster"
    )
    several.add_argument("--coordinator", metavar="HOST:PORT", help="of process 0")
    several.add_argument("--processes", type=int)
    several.add_argument("--process-id", type=int, help="from 0")
    several.add_argument(
        "--local-device-ids", type=_numbers, metavar="0,1", help="the GPUs that this process takes"
    )


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"give numbers with commas, as in 0,1, not '{text}'") from None


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    """Train the recipe that `flags` names, with the config fields in `overrides`, and show it."""
    place = flags.coordinator, flags.processes, flags.process_id, flags.local_device_ids
    if flags.distributed or any(value is not None for value in place):
        distributed.connect(*place)
    config = load_config(flags.config, overrides)
    fields = [f"--config.{name}={value}" for name, value in overrides.items()]
    command = shlex.join(["digits-jax", "train", f"--config={flags.config}", *fields])
    with terminal.live_progress(logging.INFO if distributed.leads() else logging.ERROR) as progress:
        done = train(config, flags.workdir, progress, command=command, profile=flags.profile)
    if distributed.leads():
        terminal.show_results(
            Path(flags.config).stem, done.results, f"The run is in {done.workdir}"
        )
