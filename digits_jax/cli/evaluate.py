"""Score a model on other labelled data."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import DATA_FIELDS, SOURCE, add_model_flags, register_models, terminal
from digits_jax.experiments.evaluate import evaluate


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = DATA_FIELDS
    add_model_flags(parser, required=True)
    parser.add_argument("--data", required=True, help=SOURCE)
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    register_models(flags)
    with terminal.live_progress() as progress:
        results = evaluate(flags.model, flags.data, overrides, progress)
    if flags.format == "json":
        print(json.dumps(results, indent=2))
    else:
        terminal.show_results(Path(flags.model).name, results)
