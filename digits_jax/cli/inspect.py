"""`digits-jax inspect`: show what a source of data holds, before anything is trained on it.

People inspect data before they choose a recipe. So unless a task is given, the labels are read as
classes if they can be, and otherwise as strings.
"""

import shlex
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.cli import shared_flags, terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.config.config_dict import flatten
from digits_jax.config.overrides import READING_FIELDS, make_data_config
from digits_jax.data.conventions import ConventionError, DigitReader
from digits_jax.data.labels import READER_RECIPE, StringLabelsError
from digits_jax.data.loading import read_test_source
from digits_jax.data.normalise import Source, TrainingFormat
from digits_jax.data.sources import choose_split_to_score, read_source
from digits_jax.data.strings import refuse_to_drop_zeros
from digits_jax.errors import ConfigError, DataError
from digits_jax.experiments.load_config import load_config
from digits_jax.inference.predictor import read_digits
from digits_jax.pictures.style import ImageStyle
from digits_jax.report import inspection, line_inspection
from digits_jax.runtime.progress import Progress
from digits_jax.tasks import TASKS


def add_flags(parser: ArgumentParser) -> None:
    """Declare this command's flags.

    Args:
        parser: The parser to add them to.
    """
    parser.epilog = (
        f"{shared_flags.DATA_FIELDS_HELP} To choose between classes and strings yourself, give a"
        " recipe, or --config.task=classification or --config.task=sequence."
    )
    parser.add_argument("source", help=shared_flags.SOURCE_HELP)
    shared_flags.add_recipe_flag(parser, required=False)
    parser.add_argument(
        "--sheet", type=Path, help="the PNG file for a grid of sample images (default: under runs)"
    )


def run(flags: Namespace, overrides: Overrides) -> None:
    """Show the source's splits and labels, and save a sheet (a grid) of sample images.

    Args:
        flags: The values of this command's flags.
        overrides: The task, and fields of `config.data` that say how the source is stored or name a
            test source.

    Raises:
        ConfigError: There is no such task.
        ConventionError: The images look transposed, or the labels look shifted by one. It is
            raised only after the sheet is saved, since the sheet shows whether that is so.
    """
    fields = _read_recipe_fields(flags.config) | dict(overrides)
    task = fields.pop("task", None)
    if task is not None and task not in TASKS:
        raise ConfigError(f"config.task must be {' or '.join(TASKS)}, not {task!r}.")
    data = make_data_config(flags.source, fields, (*READING_FIELDS, "data.test_source"))
    default_name = f"{time.strftime('%Y%m%d-%H%M%S')}-{Path(flags.source).stem}.png"
    sheet = flags.sheet or Path("runs", default_name)

    if task == "sequence":
        _inspect_strings(data, sheet, flags.config or READER_RECIPE)
        return
    try:
        _inspect_classes(data, sheet, may_be_strings=task is None)
    except StringLabelsError as error:
        if task is not None:
            raise
        try:
            _inspect_strings(data, sheet, READER_RECIPE, error.reason)
        except DataError as string_error:
            message = f"{error.reason}\nIt can't be read as strings either. {string_error}"
            raise DataError(message) from string_error


def _read_recipe_fields(recipe: str | None) -> dict[str, Any]:
    """Give the fields of a recipe that decide how a source is read, or none without a recipe."""
    if recipe is None:
        return {}
    fields = flatten(load_config(recipe))
    return {name: fields[name] for name in ("task", *READING_FIELDS)}


def _inspect_classes(data: ConfigDict, sheet: Path, *, may_be_strings: bool) -> None:
    """Show a source whose labels are classes, or raise `StringLabelsError` if they aren't."""
    convention_error = None
    with terminal.live_progress() as progress:
        try:
            sources = _read_sources(data, progress, read_digits, "classification")
        except ConventionError as error:
            convention_error = error
            sources = _read_sources(data, progress, None, "classification")
    if may_be_strings and data.label_coding == "auto":
        splits = [split for source in sources for split in source.raw.values()]
        labels = [split.labels for split in splits if split.labels is not None]
        refuse_to_drop_zeros(labels, data.source)
    terminal.show(*inspection.make_tables(sources))
    inspection.save_sample_grid(sources[0], sheet)
    terminal.show(f"A sheet of samples is in {sheet}")
    if convention_error:
        raise convention_error


def _inspect_strings(data: ConfigDict, sheet: Path, recipe: str, reason: str = "") -> None:
    """Show a source whose labels are strings. `reason` says why they weren't taken as classes."""
    with terminal.live_progress() as progress:
        sources = _read_sources(data, progress, None, "sequence")
    terminal.show(*line_inspection.make_tables(sources))
    if reason:
        terminal.show(f"The labels don't look like classes. {reason}")
    train = sources[0].labelled.get("train")
    if train is not None and len(set(train.labels)) > 1:
        words = ["digits-jax", "train", f"--config={recipe}", f"--config.data.source={data.source}"]
        advice = f"To train a reader on them: {shlex.join(words)}"
    else:
        advice = f"They can score a reader, such as one from the recipe {recipe}."
    terminal.show(f"The labels were read as strings. {advice}")
    line_inspection.save_sample_grid(sources[0], sheet)
    terminal.show(f"A sheet of samples is in {sheet}")


def _read_sources(
    data: ConfigDict, progress: Progress, reader: DigitReader | None, task: str
) -> list[Source]:
    """Read the source and any test source. `reader` checks the images against their labels."""
    source = read_source(data, progress, None, reader, task=task)
    if not data.test_source:
        return [source]

    # The test source is read as it would be for a model that was trained on the first source.
    if source.labelled:
        images = next(iter(source.labelled.values())).images
    else:
        images = next(iter(source.unlabelled.values()))
    style = ImageStyle(images[0].shape, None) if task == "sequence" else ImageStyle.measure(images)
    training_format = TrainingFormat(style, source.layout)
    test_source = read_test_source(data, training_format, progress, reader, task)

    # Keep only the split of it that would be scored.
    test = choose_split_to_score(test_source, data.test_source)
    stored = test_source.raw.get("test") or next(iter(test_source.raw.values()))
    test_only = test_source._replace(labelled={"test": test}, unlabelled={}, raw={"test": stored})
    return [source, test_only]
