"""`digits-jax finetune`: adapt a trained model to the user's own labelled pictures."""

import shlex
from argparse import ArgumentParser, Namespace

from digits_jax.cli import shared_flags, terminal
from digits_jax.cli.override_flags import Overrides, format_overrides
from digits_jax.experiments.finetune import finetune


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = (
        "The length and the learning rate are chosen to suit the data. You can still override any"
        " field, as in --config.data.test_fraction=0.3."
    )
    shared_flags.add_model_flags(parser, required=True)
    parser.add_argument("--data", required=True, help=shared_flags.SOURCE_HELP)
    parser.add_argument("--workdir", help="the new run's folder (default: a new one under runs)")


def run(flags: Namespace, overrides: Overrides) -> None:
    """Fine-tune the model, and show its accuracy before and after.

    Args:
        flags: The values of this command's flags.
        overrides: The config fields to change.
    """
    shared_flags.register_own_models(flags)
    words = ["digits-jax", "finetune", f"--model={flags.model}", f"--data={flags.data}"]
    if flags.config:
        words.append(f"--config={flags.config}")
    command = shlex.join([*words, *format_overrides(overrides)])
    with terminal.live_progress() as progress:
        run = finetune(flags.model, flags.data, flags.workdir, overrides, progress, command=command)
    terminal.show_results("finetune", run.results, f"The run is in {run.workdir}")
