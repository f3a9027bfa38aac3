"""`digits-jax inspect`: show what a source of data holds, before anything is trained on it."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.cli import shared_flags, terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.config.overrides import READING_FIELDS, make_data_config
from digits_jax.data.conventions import ConventionError, DigitReader
from digits_jax.data.loading import read_test_source
from digits_jax.data.normalise import Source, TrainingFormat
from digits_jax.data.sources import choose_split_to_score, read_source
from digits_jax.inference.predictor import read_digits
from digits_jax.pictures.style import ImageStyle
from digits_jax.report import inspection
from digits_jax.runtime.progress import Progress


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = shared_flags.DATA_FIELDS_HELP
    parser.add_argument("source", help=shared_flags.SOURCE_HELP)
    parser.add_argument(
        "--sheet", type=Path, help="the PNG file for a grid of sample images (default: under runs)"
    )


def run(flags: Namespace, overrides: Overrides) -> None:
    """Show the source's splits and classes, and save a sheet (a grid) of sample images.

    Args:
        flags: The values of this command's flags.
        overrides: Fields of `config.data` that say how the source is stored, or name a test source.

    Raises:
        ConventionError: The images look transposed, or the labels look shifted by one. It is
            raised only after the sheet is saved, since the sheet shows whether that is so.
    """
    data = make_data_config(flags.source, overrides, (*READING_FIELDS, "data.test_source"))
    convention_error = None
    with terminal.live_progress() as progress:
        try:
            sources = _read_sources(data, progress, read_digits)
        except ConventionError as error:
            convention_error = error
            sources = _read_sources(data, progress, None)
    terminal.show(*inspection.make_tables(sources))

    default_name = f"{time.strftime('%Y%m%d-%H%M%S')}-{Path(flags.source).stem}.png"
    sheet = flags.sheet or Path("runs", default_name)
    inspection.save_sample_grid(sources[0], sheet)
    terminal.show(f"A sheet of samples is in {sheet}")
    if convention_error:
        raise convention_error


def _read_sources(data: ConfigDict, progress: Progress, reader: DigitReader | None) -> list[Source]:
    """Read the source and any test source. `reader` checks the images against their labels."""
    source = read_source(data, progress, None, reader)
    if not data.test_source:
        return [source]

    # The test source is read as it would be for a model that was trained on the first source.
    if source.labelled:
        images = next(iter(source.labelled.values())).images
    else:
        images = next(iter(source.unlabelled.values()))
    training_format = TrainingFormat(ImageStyle.measure(images), source.layout)
    test_source = read_test_source(data, training_format, progress, reader, "classification")

    # Keep only the split of it that would be scored.
    test = choose_split_to_score(test_source, data.test_source)
    stored = test_source.raw.get("test") or next(iter(test_source.raw.values()))
    test_only = test_source._replace(labelled={"test": test}, unlabelled={}, raw={"test": stored})
    return [source, test_only]
