"""Scoring a saved run on other labelled data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from digits_jax.config.overrides import READING_FIELDS, make_data_config
from digits_jax.data.dataset import Split
from digits_jax.data.datasets.named import NAMES
from digits_jax.data.duplicates import drop_duplicates, find_duplicates
from digits_jax.data.held_out import restyle_split
from digits_jax.data.labels import READER_ADVICE, is_number
from digits_jax.data.normalise import TrainingFormat
from digits_jax.data.sources import ARRAYS, choose_split_to_score, read_source
from digits_jax.errors import ConfigError, DataError, list_names
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.experiments.metadata import describe_data
from digits_jax.experiments.scoring import predict_split, score_outputs
from digits_jax.inference.predictor import load, read_digits
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.tasks import TASKS
from digits_jax.tasks.sequence import score_digits

_NAMES_SHOWN = 20

logger = logging.getLogger(__name__)


def evaluate(
    model: str | Path,
    data: Any,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
    *,
    digits_only: bool = False,
) -> dict[str, Any]:
    """Score a model on the test split of some data, or on all of it if it has no test split.

    Images that the model was trained on are left out.

    Args:
        model: A run's folder, or the name of a bundled model.
        data: A data set's name, a path, or arrays as for `train`.
        overrides: Fields of `config.data` that say how the data is stored, by dotted name.
        progress: Is called with a job's name, the amount done and the total.
        digits_only: For a reader, whether to score only the digits of the labels and the readings,
            and ignore points, signs and all other characters.

    Returns:
        The scores, with the same keys as in a run's results.json.

    Raises:
        DataError: The data can't be read, or has a label that the model doesn't know.
        ConfigError: `digits_only` is asked of a classifier.
    """
    clock = Clock()
    with clock.phase("load"):
        predictor = load(model)
        if digits_only and predictor.spec.task != "sequence":
            raise ConfigError(f"{model} is a classifier, so it has no points or signs to ignore.")
        split, left_out = _load_split(predictor, data, overrides or {}, progress)
    with clock.phase("evaluate"):
        outputs = predict_split(predictor, split, progress)
        scores = score_outputs(predictor, outputs, split)
        if digits_only:
            scores |= score_digits(outputs, split, predictor.class_names)
    comparison = TASKS[predictor.spec.task].explain_guessing(scores)
    if comparison:
        logger.warning("This is no better than guessing: %s. Try `digits-jax inspect`.", comparison)
    metadata = describe_data(predictor.class_names, {"test": split}, left_out)
    return {"status": "finished", **scores, "seconds": clock.seconds(), **metadata}


def _load_split(
    model: TrainedModel, data: Any, overrides: Mapping[str, Any], progress: Progress
) -> tuple[Split, dict[str, int] | None]:
    """Give the images to score, and the count of those left out, which is None if not known."""
    arrays = None if isinstance(data, str | Path) else data
    name = str(data) if arrays is None else ARRAYS
    fields = make_data_config(name, overrides, READING_FIELDS)
    # If the training images' style can't be found out, images are only resized.
    style = model.training_images.find_style() or ImageStyle(model.spec.image_shape, None)
    trained = TrainingFormat(style, model.layout)
    source = read_source(fields, progress, arrays, read_digits, trained, model.spec.task)
    as_read = choose_split_to_score(source, name)
    if not as_read.has_lines:  # A string is text, and an unknown character is simply misread.
        as_read = _renumber_labels(as_read, source.class_names, model, name)
    restyled = restyle_split(as_read, style, name, progress)

    duplicates = model.training_images.find_duplicates(as_read, restyled)
    if duplicates is None:
        return restyled, None
    if not duplicates.any():
        return restyled, {}
    if name in NAMES:
        # An official test split is scored whole, unless the model saw more of it than the few
        # images that the official training split repeats.
        seen = as_read[np.flatnonzero(duplicates)]
        if find_duplicates(seen, source.labelled["train"].signatures).all():
            return restyled, {}
    return drop_duplicates(restyled, duplicates, name), {"test": int(duplicates.sum())}


def _renumber_labels(
    split: Split, class_names: Sequence[str], model: TrainedModel, source_name: str
) -> Split:
    """Number a split's labels as the model numbers its classes."""
    known = model.class_names
    present = [class_names[label] for label in np.unique(split.labels)]
    unknown = [name for name in present if name not in known]
    if unknown:
        message = (
            f"{source_name} has the label {unknown[0]!r}, and the model knows only"
            f" {list_names(known, _NAMES_SHOWN)}."
        )
        if len(unknown) > 1:
            message += f" It lacks {list_names(unknown[1:], _NAMES_SHOWN)} too."
        if unknown == ["10"]:
            message += " Say what 10 means in config.data.label_coding."
        elif is_number(unknown[0]) and len(unknown[0]) > 1:
            message += f" {READER_ADVICE}"
        raise DataError(message)
    numbers = [known.index(name) if name in known else -1 for name in class_names]
    return replace(split, labels=np.array(numbers, np.int32)[split.labels])
