"""`digits-jax predict`: read the digits in pictures, folders and tables."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from digits_jax.cli import shared_flags, terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.data.readers.file_formats import detect_format
from digits_jax.errors import ConfigError, DataError
from digits_jax.inference import formats
from digits_jax.inference.predictor import BUNDLED, Predictor, load
from digits_jax.report.model_inputs import save_model_inputs

logger = logging.getLogger(__name__)

# The function that writes each format, apart from JSON, which needs one more argument.
_FORMATTERS = {
    "table": formats.format_table,
    "csv": formats.format_csv,
    "kaggle": formats.format_kaggle_submission,
}


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = shared_flags.DATA_FIELDS_HELP
    parser.add_argument("inputs", nargs="+", metavar="FILE_OR_FOLDER")
    shared_flags.add_model_flags(parser, required=False)
    parser.add_argument(
        "--format",
        choices=("table", "csv", "json", "kaggle"),
        default="table",
        help="kaggle writes a submission for Kaggle's Digit Recognizer competition",
    )
    parser.add_argument(
        "--save-seen", type=Path, metavar="DIR", help="save pictures of what the model was shown"
    )


def run(flags: Namespace, overrides: Overrides) -> None:
    """Read the inputs, and print what the model makes of each.

    Args:
        flags: The values of this command's flags.
        overrides: Fields of `config.data` that say how a table is stored.

    Raises:
        DataError: Some inputs couldn't be read. The others have been printed by then.
    """
    for_kaggle = flags.format == "kaggle"
    if for_kaggle:
        _check_kaggle_flags(flags)
    shared_flags.register_own_models(flags)
    with terminal.live_progress() as progress:
        model = load(flags.model or shared_flags.DEFAULT_MODEL)
        # A submission needs a label in every row, even for a blank image.
        readings = model.read(flags.inputs, overrides, progress, guess=for_kaggle)
        _warn_about_model(model, for_kaggle)

    errors = [reading.error for reading in readings if reading.error]
    if flags.format == "json":
        sys.stdout.write(formats.format_json(readings, calibrated=model.calibration is not None))
    elif len(errors) < len(readings):
        sys.stdout.write(_FORMATTERS[flags.format](readings))
    if flags.save_seen:
        save_model_inputs(readings, flags.save_seen)
    if errors:
        raise DataError("\nerror: ".join(errors))  # `main` puts "error: " before the first.


def _check_kaggle_flags(flags: Namespace) -> None:
    """Refuse a Kaggle submission that names no model, or whose input isn't one table."""
    if not flags.model:
        raise ConfigError(
            "--format=kaggle needs --model, since the bundled model has seen Kaggle's test images."
            " Train one on Kaggle's train.csv."
        )
    if len(flags.inputs) > 1 or not detect_format(Path(flags.inputs[0])):
        raise ConfigError("--format=kaggle reads one table, such as Kaggle's test.csv.")


def _warn_about_model(model: Predictor, for_kaggle: bool) -> None:
    """Warn if the model's Kaggle score, or the confidence that it reports, would mislead."""
    if for_kaggle and model.folder == BUNDLED["handwriting"]:
        logger.warning("This model has seen Kaggle's test images, so its score is no test.")
    if not for_kaggle and not model.calibration:
        logger.warning(
            "This run had no validation split, so its confidence is not calibrated."
            " Train with --config.data.validation_fraction=0.1 for that."
        )
