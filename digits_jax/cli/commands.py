"""The list of commands.

To add one, put its module in cli/, and name it in both `COMMANDS` and `import_command`.
"""

from types import ModuleType
from typing import NamedTuple


class Command(NamedTuple):
    """What we need to know about a command before its module is imported.

    Attributes:
        summary: What it does, for `--help`.
        takes_fields: Whether it accepts `--config.FIELD=VALUE` flags.
        takes_files: Whether it has positional arguments, which are words without a flag.
    """

    summary: str
    takes_fields: bool = True
    takes_files: bool = False


COMMANDS = {
    "train": Command("Train a recipe. This is the default command."),
    "finetune": Command("Adapt a trained model to your own labelled pictures."),
    "predict": Command("Read the digits in pictures, folders and tables.", takes_files=True),
    "evaluate": Command("Score a model on other labelled data."),
    "inspect": Command("Show what a data set, a file or a folder holds.", takes_files=True),
    "sweep": Command("Search over config fields and seeds, and test only the winner."),
    "compare": Command(
        "Put runs side by side, and say whether their differences are real.",
        takes_files=True,
        takes_fields=False,
    ),
    "export": Command("Write a network as an ONNX file.", takes_files=True, takes_fields=False),
    "recipes": Command(
        "List the bundled recipes, with their accuracy and rough time.", takes_fields=False
    ),
    "config": Command("Show each config field's value, meaning and allowed values."),
    "demo": Command("Compare five kinds of model on the bundled MNIST.", takes_fields=False),
}


def import_command(name: str) -> ModuleType:
    """Import one command's module.

    Importing them all would slow every command down. `predict` would load the training code, say.

    Args:
        name: A key of `COMMANDS`.

    Returns:
        The module, which has the functions `add_flags` and `run`.
    """
    match name:
        case "train":
            from digits_jax.cli import train

            return train
        case "finetune":
            from digits_jax.cli import finetune

            return finetune
        case "predict":
            from digits_jax.cli import predict

            return predict
        case "evaluate":
            from digits_jax.cli import evaluate

            return evaluate
        case "inspect":
            from digits_jax.cli import inspect

            return inspect
        case "sweep":
            from digits_jax.cli import sweep

            return sweep
        case "compare":
            from digits_jax.cli import compare

            return compare
        case "export":
            from digits_jax.cli import export

            return export
        case "recipes":
            from digits_jax.cli import recipes

            return recipes
        case "config":
            from digits_jax.cli import config

            return config
        case "demo":
            from digits_jax.cli import demo

            return demo
    raise KeyError(name)
