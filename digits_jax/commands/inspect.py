"""Show what a source holds."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax import terminal
from digits_jax.commands import DATA_FIELDS, SOURCE
from digits_jax.data.dataset import settle
from digits_jax.data.sources import read_raw
from digits_jax.evaluation import inspection
from digits_jax.recipes import data_config


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = DATA_FIELDS
    parser.add_argument("source", help=SOURCE)
    parser.add_argument("--sheet", type=Path, help="the PNG of samples (default: under runs)")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    data = data_config(flags.source, overrides)
    with terminal.live_progress() as progress:
        source = settle(raw := read_raw(data, progress), data)
    terminal.show(*inspection.tables(source, raw))
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{Path(flags.source).stem}.png"
    inspection.save_sheet(source, sheet := flags.sheet or Path("runs", name))
    terminal.show(f"A sheet of samples is in {sheet}")
