"""Scoring a saved run on other labelled data."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.clock import Clock
from digits_jax.config import default_config
from digits_jax.data.copies import without_copies
from digits_jax.data.dataset import Hashes, Source, Split, settle
from digits_jax.data.pixels import conformed
from digits_jax.data.sources import NAMED, load_dataset, no_labels, read_raw
from digits_jax.errors import DataError
from digits_jax.experiment import ARRAYS, provenance, score_split
from digits_jax.progress import Progress, no_progress
from digits_jax.recipes import data_config
from digits_jax.storage import model_file, run_folder
from digits_jax.training.predictor import Predictor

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
        predictor = model_file.load(model)
        blueprint, named = predictor.blueprint, isinstance(data, str | Path)
        fields = {
            "data.picture_size": blueprint.image_shape[:2],
            "data.value_range": () if named and data in NAMED else blueprint.value_range,
        }
        options = data_config(str(data) if named else ARRAYS, {**fields, **(overrides or {})})
        source = settle(read_raw(options, progress, None if named else data), options)
        whole = _as_trained(source, predictor, options.source)
        seen = (
            predictor.seen
            if predictor.seen is not None
            else _seen_again(Path(model).expanduser(), progress)
        )
        if seen is not None and options.source in NAMED:
            # An official test split is scored whole but for copies that its own source lacks.
            seen = np.setdiff1d(seen, np.intersect1d(whole.hashes, source.labelled["train"].hashes))
        split = whole if seen is None else without_copies(whole, seen, options.source)
    with clock.phase("evaluate"):
        scores = score_split(predictor, split, progress)
    left_out = {"test": len(whole) - len(split)} if split is not whole else {}
    about = provenance(predictor.class_names, {"test": split}, None if seen is None else left_out)
    return {"status": "finished", **scores, "seconds": clock.seconds(), **about}


def _as_trained(source: Source, predictor: Predictor, where: str) -> Split:
    """The split to score, in the model's shape and with the model's numbering of classes."""
    if not source.labelled:
        raise no_labels(where, "score")
    split = source.labelled.get("test") or next(iter(source.labelled.values()))
    known = predictor.class_names
    present = [source.class_names[label] for label in np.unique(split.labels)]
    if unknown := [name for name in present if name not in known]:
        raise DataError(
            f"{where} has the label {unknown[0]!r}, and the model knows only"
            f" {', '.join(known[:20])}{', ...' * (len(known) > 20)}."
        )
    if (found := split.images.shape[1:]) != (shape := predictor.blueprint.image_shape):
        logger.warning(
            "%s: images of shape %s are converted to the model's %s.", where, found, shape
        )
    positions = np.array(
        [known.index(n) if n in known else -1 for n in source.class_names], np.int32
    )
    return Split(conformed(split.images, shape), positions[split.labels])


def _seen_again(folder: Path, progress: Progress) -> Hashes | None:
    """Format 1 saved no hashes, so its training split is read again, if it is still the same."""
    try:
        saved, results = (
            json.loads((folder / name).read_text(encoding="utf-8"))
            for name in (run_folder.CONFIG, run_folder.RESULTS)
        )
        dataset = load_dataset(ConfigDict({**default_config().data, **saved["data"]}), progress)
        if dataset.train.fingerprint() == results["fingerprints"]["train"]:
            return dataset.seen()
    except (DataError, OSError, ValueError, KeyError):
        pass
    logger.warning("This run's training data can't be found, so copies of it can't be left out.")
    return None
