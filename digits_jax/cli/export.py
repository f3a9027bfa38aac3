"""Write a network as an ONNX file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import add_model_flags, register_models
from digits_jax.errors import DigitsError
from digits_jax.inference.export import export
from digits_jax.inference.predictor import load

TAKES_FIELDS = False


def add_flags(parser: ArgumentParser) -> None:
    add_model_flags(parser, required=False)
    parser.add_argument("file", type=Path, nargs="?", help="default: the model's name with .onnx")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    register_models(flags)
    model = load(flags.model or "handwriting")
    file = flags.file or Path(f"{model.folder.resolve().name}.onnx")
    if file.exists():
        raise DigitsError(f"{file} exists. Name another file, or delete it.")
    export(model, file)
    print(f"The model is in {file}")
