"""`digits-jax evaluate`: score a trained model on other labelled data."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import shared_flags, terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.experiments.evaluate import evaluate


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = shared_flags.DATA_FIELDS_HELP
    shared_flags.add_model_flags(parser, required=True)
    parser.add_argument("--data", required=True, help=shared_flags.SOURCE_HELP)
    parser.add_argument(
        "--digits-only",
        action="store_true",
        help="score a number's digits, and ignore points and signs",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(flags: Namespace, overrides: Overrides) -> None:
    """Score the model, and show the results.

    Args:
        flags: The values of this command's flags.
        overrides: Fields of `config.data` that say how the data is stored.
    """
    shared_flags.register_own_models(flags)
    with terminal.live_progress() as progress:
        results = evaluate(
            flags.model, flags.data, overrides, progress, digits_only=flags.digits_only
        )
    if flags.format == "json":
        print(json.dumps(results, indent=2))
    else:
        terminal.show_results(Path(flags.model).name, results)
