"""Read the digits in pictures, folders and tables."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import DATA_FIELDS, add_model_flags, register_models, terminal
from digits_jax.data.readers import reader_of
from digits_jax.errors import ConfigError, DataError
from digits_jax.inference import formats
from digits_jax.inference.predictor import BUNDLED, load
from digits_jax.report.model_inputs import save_seen

logger = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = DATA_FIELDS
    parser.add_argument("inputs", nargs="+", metavar="FILE_OR_FOLDER")
    add_model_flags(parser, required=False)
    parser.add_argument("--format", choices=("table", "csv", "json", "kaggle"), default="table")
    parser.add_argument(
        "--save-seen", type=Path, metavar="DIR", help="save pictures of what the model was shown"
    )


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    if flags.format == "kaggle":
        _check_submission(flags)
    register_models(flags)
    with terminal.live_progress() as progress:
        model = load(flags.model or "handwriting")
        readings = model.read(flags.inputs, overrides, progress, guess=flags.format == "kaggle")
        if flags.format == "kaggle" and model.folder == BUNDLED["handwriting"]:
            logger.warning("This model has seen Kaggle's test images, so its score is no test.")
        if flags.format != "kaggle" and not model.calibration:
            logger.warning(
                "This run had no validation split, so its confidence is not calibrated."
                " Train with --config.data.validation_fraction=0.1 for that."
            )
    errors = [reading.error for reading in readings if reading.error]
    if flags.format == "json":
        sys.stdout.write(formats.as_json(readings, calibrated=model.calibration is not None))
    elif len(errors) < len(readings):
        write = {"table": formats.as_table, "csv": formats.as_csv, "kaggle": formats.as_submission}
        sys.stdout.write(write[flags.format](readings))
    if flags.save_seen:
        save_seen(readings, flags.save_seen)
    if errors:
        raise DataError("\nerror: ".join(errors))


def _check_submission(flags: Namespace) -> None:
    if not flags.model:
        raise ConfigError(
            "--format=kaggle needs --model, since the bundled model has seen Kaggle's test images."
            " Train one on Kaggle's train.csv."
        )
    if len(flags.inputs) > 1 or not reader_of(Path(flags.inputs[0])):
        raise ConfigError("--format=kaggle reads one table, such as Kaggle's test.csv.")
