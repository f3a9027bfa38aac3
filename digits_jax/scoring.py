"""Scoring a saved run on other labelled data."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.clock import Clock
from digits_jax.data.copies import without_copies
from digits_jax.data.dataset import Hashes, RawSplit, Split, settle
from digits_jax.data.form import Form
from digits_jax.data.pictures import in_form, one_digit_each
from digits_jax.data.pixels import Pixels
from digits_jax.data.sources import ARRAYS, NAMED, no_labels, read_raw
from digits_jax.errors import DataError
from digits_jax.inference.predictor import Predictor, load
from digits_jax.outcome import describe_data, score_split
from digits_jax.progress import Progress, no_progress
from digits_jax.recipes import data_config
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
        predictor = load(model)
        blueprint, named = predictor.blueprint, isinstance(data, str | Path)
        fields = {
            "data.picture_size": blueprint.image_shape[:2],
            "data.value_range": () if named and data in NAMED else blueprint.value_range,
        }
        options = data_config(str(data) if named else ARRAYS, {**fields, **(overrides or {})})
        source = settle(raw := read_raw(options, progress, None if named else data), options)
        if not source.labelled:
            raise no_labels(options.source, "score")
        name = "test" if "test" in source.labelled else next(iter(source.labelled))
        whole = Split(
            _in_form(source.labelled[name].images, raw[name], predictor, progress),
            _as_numbered(source.labelled[name], source.class_names, predictor, options.source),
        )
        seen = _seen(predictor)
        if seen is not None and options.source in NAMED:
            # An official test split is scored whole but for copies that its own source lacks.
            seen = np.setdiff1d(seen, np.intersect1d(whole.hashes, source.labelled["train"].hashes))
        split = whole if seen is None else without_copies(whole, seen, options.source)
    with clock.phase("evaluate"):
        scores, _ = score_split(predictor, split, progress)
    left_out = {"test": len(whole) - len(split)} if split is not whole else {}
    about = describe_data(
        predictor.class_names, {"test": split}, None if seen is None else left_out
    )
    return {"status": "finished", **scores, "seconds": clock.seconds(), **about}


def _in_form(images: Pixels, raw: RawSplit, predictor: Predictor, progress: Progress) -> Pixels:
    """As `predict` has them. Picture files that are like the training images stay as decoded."""
    form = predictor.form or Form(predictor.blueprint.image_shape, None)
    if raw.files and not form.fits(images) and form.ink:
        formed = one_digit_each(raw.files, form, progress)
    else:
        formed = in_form(images, form, progress)
    if formed is not images:
        logger.warning("Images of shape %s are brought to the model's form.", images.shape[1:])
    return formed


def _as_numbered(
    split: Split, class_names: Sequence[str], predictor: Predictor, where: str
) -> NDArray[np.int32]:
    """The labels, in the model's numbering of classes."""
    known = predictor.class_names
    present = [class_names[label] for label in np.unique(split.labels)]
    if unknown := [name for name in present if name not in known]:
        raise DataError(
            f"{where} has the label {unknown[0]!r}, and the model knows only"
            f" {', '.join(known[:20])}{', ...' * (len(known) > 20)}."
        )
    positions = np.array([known.index(n) if n in known else -1 for n in class_names], np.int32)
    return positions[split.labels]


def _seen(predictor: Predictor) -> Hashes | None:
    """Format 1 saved no hashes."""
    if predictor.seen is not None:
        return predictor.seen
    if dataset := training_data(predictor.folder):
        return dataset.seen()
    logger.warning("This run's training data can't be found, so copies of it can't be left out.")
    return None
