"""Flags and help texts that several commands have in common."""

from argparse import ArgumentParser, Namespace

from digits_jax.config.recipes import find_bundled_recipes
from digits_jax.experiments.load_config import load_config

DEFAULT_MODEL = "handwriting"
DATA_FIELDS_HELP = (
    "If it is unclear how a file is stored, set fields of config.data: --config.data.label=last."
)
SOURCE_HELP = "a data set's name, a file or a folder"


def add_recipe_flag(parser: ArgumentParser, *, required: bool) -> None:
    """Declare `--config`, for a command that works on a recipe.

    Args:
        parser: The command's parser.
        required: Whether the command needs the flag.
    """
    names = ", ".join(find_bundled_recipes())
    parser.add_argument(
        "--config",
        required=required,
        help=f"a config file, FILE:ARGUMENT, a run's config.json, or one of {names}",
    )


def add_model_flags(parser: ArgumentParser, *, required: bool) -> None:
    """Declare `--model` and `--config`, for a command that uses a trained model.

    Args:
        parser: The command's parser.
        required: Whether the command needs `--model`.
    """
    model_help = "a run's folder, or a bundled model: handwriting or street"
    if not required:
        model_help += f" (default: {DEFAULT_MODEL})"
    parser.add_argument("--model", required=required, help=model_help)
    parser.add_argument("--config", help="for a network of your own, the file that registers it")


def register_own_models(flags: Namespace) -> None:
    """Run the file that `--config` names, if any, so that the networks in it are registered.

    Args:
        flags: The values of the flags that `add_model_flags` declared.
    """
    if flags.config:
        load_config(flags.config)
