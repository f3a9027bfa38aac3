"""Show what a source holds."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.cli import DATA_FIELDS, SOURCE, terminal
from digits_jax.config.recipes import READING_FIELDS, data_config
from digits_jax.data.conventions import ConventionError, DigitReader
from digits_jax.data.loading import read_test_source
from digits_jax.data.normalise import Source, TrainingFormat
from digits_jax.data.sources import read_source, split_to_score
from digits_jax.inference.predictor import read_digits
from digits_jax.pictures.style import ImageStyle
from digits_jax.report import inspection
from digits_jax.runtime.progress import Progress


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = DATA_FIELDS
    parser.add_argument("source", help=SOURCE)
    parser.add_argument("--sheet", type=Path, help="the PNG of samples (default: under runs)")


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    data = data_config(flags.source, overrides, (*READING_FIELDS, "data.test_source"))
    doubt = None
    with terminal.live_progress() as progress:
        try:
            sources = _read(data, progress, read_digits)
        except ConventionError as error:  # The sheet is how to see whether the doubt is right.
            sources, doubt = _read(data, progress, None), error
    terminal.show(*inspection.tables(sources))
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{Path(flags.source).stem}.png"
    inspection.save_sheet(sources[0], sheet := flags.sheet or Path("runs", name))
    terminal.show(f"A sheet of samples is in {sheet}")
    if doubt:
        raise doubt


def _read(data: ConfigDict, progress: Progress, check: DigitReader | None) -> list[Source]:
    """The source and, if there is a test source, the split of that which would be scored."""
    source = read_source(data, progress, None, check)
    if not data.test_source:
        return [source]
    first = next(iter([s.images for s in source.labelled.values()] or source.unlabelled.values()))
    other = read_test_source(
        data, TrainingFormat(ImageStyle.of(first), source.layout), progress, check
    )
    test = split_to_score(other, data.test_source)
    stored = other.raw.get("test") or next(iter(other.raw.values()))
    return [source, other._replace(labelled={"test": test}, unlabelled={}, raw={"test": stored})]
