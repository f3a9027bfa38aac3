"""Scoring a saved run on other labelled data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.config.recipes import READING_FIELDS, data_config
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.duplicates import drop_duplicates, find_duplicates, image_hashes
from digits_jax.data.held_out import restyle_split
from digits_jax.data.normalise import TrainingFormat
from digits_jax.data.sources import ARRAYS, NAMED, read_source, split_to_score
from digits_jax.errors import DataError
from digits_jax.evaluation.metrics import no_better_than_guessing
from digits_jax.experiments.results import describe_data, score_split
from digits_jax.inference.predictor import Predictor, load, read_digits
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.storage.training_data import training_data

logger = logging.getLogger(__name__)


def evaluate(
    model: str | Path,
    data: Any,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """The run's results, as in results.json, on the test split of `data` or else on all of it.

    `data` is a name, a path, or arrays as for `train`. `overrides` sets fields of `config.data`.
    Images that the run was trained on are left out.
    """
    clock = Clock()
    with clock.phase("load"):
        predictor, arrays = load(model), None if isinstance(data, str | Path) else data
        where = str(data) if arrays is None else ARRAYS
        fields = data_config(where, overrides or {}, READING_FIELDS)
        # A run from before format 3 saved no form and may have lost its data. Then images are
        # only resized for it.
        dataset = None if predictor.seen is not None else training_data(predictor.folder)
        style = predictor.style or (dataset and dataset.style)
        trained = TrainingFormat(
            style or ImageStyle(predictor.spec.image_shape, None), predictor.layout
        )
        source = read_source(fields, progress, arrays, read_digits, trained)
        given = split_to_score(source, where)
        given = replace(given, labels=_as_numbered(given, source.class_names, predictor, where))
        whole = restyle_split(given, trained.style, where, progress)
        copies = _copies(given, whole, predictor, dataset)
        if copies is not None and copies.any() and where in NAMED:
            # An official test split is scored whole, unless the model saw more of it than the
            # few images that the official training split repeats.
            own = find_duplicates(
                given[np.flatnonzero(copies)], source.labelled["train"].signatures
            )
            copies &= not own.all()
        split = whole if copies is None else drop_duplicates(whole, copies, where)
    with clock.phase("evaluate"):
        scores, _ = score_split(predictor, split, progress)
    if how := no_better_than_guessing(scores):
        logger.warning("This is no better than guessing: %s. Try `digits-jax inspect`.", how)
    left_out = {"test": len(whole) - len(split)} if split is not whole else {}
    about = describe_data(
        predictor.class_names, {"test": split}, None if copies is None else left_out
    )
    return {"status": "finished", **scores, "seconds": clock.seconds(), **about}


def _as_numbered(
    split: Split, class_names: Sequence[str], predictor: Predictor, where: str
) -> NDArray[np.int32]:
    """The labels, in the model's numbering of classes."""
    known = predictor.class_names
    present = [class_names[label] for label in np.unique(split.labels)]
    if unknown := [name for name in present if name not in known]:
        others = f" It lacks {_listed(unknown[1:])} too." * (len(unknown) > 1)
        advice = " Say what 10 means in config.data.label_coding." * (unknown == ["10"])
        raise DataError(
            f"{where} has the label {unknown[0]!r}, and the model knows only {_listed(known)}."
            f"{others}{advice}"
        )
    positions = np.array([known.index(n) if n in known else -1 for n in class_names], np.int32)
    return positions[split.labels]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:20]) + ", ..." * (len(names) > 20)


def _copies(
    given: Split, shown: Split, predictor: Predictor, dataset: Dataset | None
) -> NDArray[np.bool_] | None:
    """Which images the model has seen, or None if that can't be known.

    A run from before format 4 saved no signatures, so they are taken from its training `dataset`.
    """
    if predictor.seen is not None:
        return find_duplicates(shown, predictor.seen)
    if dataset is not None:
        return find_duplicates(shown, dataset.seen())
    if predictor.seen_hashes is None:
        logger.warning("This run's training data is gone or changed, so copies can't be left out.")
        return None
    logger.warning(
        "This run's training data is gone or changed, so only exact copies are left out."
    )
    exact = [np.isin(image_hashes(split.images), predictor.seen_hashes) for split in (given, shown)]
    return np.any(exact, 0)
