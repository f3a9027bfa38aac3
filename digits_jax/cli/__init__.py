"""A module for each command, with `add_flags(parser)` and `run(flags, overrides)`."""

from argparse import ArgumentParser, Namespace

from digits_jax.experiments.load_config import load_config

DATA_FIELDS = "Fields of config.data settle what a file leaves in doubt: --config.data.label=last."
SOURCE = "a data set's name, a file or a folder"


def add_model_flags(parser: ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--model",
        required=required,
        help=f"a run's folder, handwriting{'' if required else ' (the default)'} or street",
    )
    parser.add_argument("--config", help="for a network of your own, the file that registers it")


def register_models(flags: Namespace) -> None:
    if flags.config:
        load_config(flags.config)
