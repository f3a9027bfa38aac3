"""`digits-jax export`: write a network in ONNX, a file format that many other tools can run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import shared_flags
from digits_jax.cli.override_flags import Overrides
from digits_jax.errors import DigitsError
from digits_jax.inference.export import export
from digits_jax.inference.predictor import load


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    shared_flags.add_model_flags(parser, required=False)
    parser.add_argument(
        "file", type=Path, nargs="?", help="the file to write (default: the model's name and .onnx)"
    )


def run(flags: Namespace, overrides: Overrides) -> None:
    """Write the model's ONNX file.

    Args:
        flags: The values of this command's flags.
        overrides: Empty, since this command takes no config fields.

    Raises:
        DigitsError: The file exists already.
    """
    shared_flags.register_own_models(flags)
    model = load(flags.model or shared_flags.DEFAULT_MODEL)
    file = flags.file or Path(f"{model.folder.resolve().name}.onnx")
    if file.exists():
        raise DigitsError(f"{file} exists. Name another file, or delete it.")
    export(model, file)
    print(f"The model is in {file}")
