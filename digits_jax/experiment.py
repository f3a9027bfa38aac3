"""The one flow: config -> data -> fit -> evaluate -> run folder."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from ml_collections import ConfigDict

from digits_jax import runtime
from digits_jax.clock import Clock
from digits_jax.config import flatten, nest, validate
from digits_jax.data.dataset import Split
from digits_jax.data.sources import load_dataset
from digits_jax.errors import DivergedError
from digits_jax.evaluation.metrics import score
from digits_jax.inference.predictor import Predictor
from digits_jax.models.registry import find_architecture
from digits_jax.progress import Progress, no_progress
from digits_jax.storage import model_file, run_folder
from digits_jax.training.fit import fit

ARRAYS = "arrays"  # What a run calls its source when that was given from Python.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    workdir: Path
    results: dict[str, Any]  # As in results.json.
    predictor: Predictor


def train(
    config: ConfigDict,
    workdir: str | Path | None = None,
    progress: Progress = no_progress,
    *,
    data: Any = None,
) -> Run:
    """Run one experiment into `workdir`, by default a new folder under `runs`.

    `data` stands in for `config.data.source`: (images, labels), a table with a column of labels,
    or a dict of those under `train`, `validation` and `test`.
    A run that diverges says so in its results.json, and raises `DivergedError`.
    """
    clock = Clock()
    validate(config)
    find_architecture(config.model.name)
    if data is not None:
        config = nest(flatten(config) | {"data.source": ARRAYS})
    if folder := Path(workdir).expanduser() if workdir else None:
        run_folder.require_free(folder)  # Before a download, not after it.
    with clock.phase("load"):
        dataset = load_dataset(config.data, progress, data)
        about, seen = (
            provenance(dataset.class_names, dataset.splits, dataset.left_out),
            dataset.seen(),
        )
    sizes = ", ".join(f"{count:,} {name}" for name, count in about["sizes"].items())
    logger.info("%s: %s", config.data.source, sizes)

    with run_folder.claim(folder, config) as folder:
        try:
            fitted = fit(config, dataset, clock, partial(_record, folder), progress)
        except DivergedError as error:
            outcome = {"status": "diverged", "reason": str(error), "accuracy": None}
            run_folder.write_results(folder, {**outcome, "seconds": clock.seconds(), **about})
            raise
        predictor = Predictor(**vars(fitted) | {"seen": seen}, folder=folder)
        with clock.phase("evaluate"):
            scores = score_split(predictor, dataset.test, progress)
        model_file.save(predictor, folder)
        results = {"status": "finished", **scores, "seconds": clock.seconds(), **about}
        run_folder.write_results(folder, results)
    return Run(folder, results, predictor)


def score_split(predictor: Predictor, split: Split | None, progress: Progress) -> dict[str, Any]:
    scores: dict[str, Any] = {"accuracy": None}
    if split is not None:
        log_probabilities = predictor.log_probabilities(
            predictor.batches(split.images), lambda done: progress("testing", done, len(split))
        )
        scores = score(log_probabilities, split.labels)
    params = jax.tree.leaves(nnx.state(predictor.module, nnx.Param))
    return {
        **scores,
        "calibrated": predictor.calibration is not None,
        "model": predictor.blueprint.model.to_dict(),  # With what a search chose.
        "parameters": sum(param.size for param in params),
    }


def provenance(
    class_names: Sequence[str], splits: Mapping[str, Split], left_out: Mapping[str, int] | None
) -> dict[str, Any]:
    return {
        "format_version": run_folder.FORMAT_VERSION,
        "split": "test" if "test" in splits else None,
        "class_names": list(class_names),
        "sizes": {name: len(split) for name, split in splits.items()},
        "copies_left_out": left_out,
        "fingerprints": {name: split.fingerprint() for name, split in splits.items()},
        **runtime.describe(),
    }


def _record(folder: Path, row: dict[str, Any]) -> None:
    run_folder.append_metrics(folder, row)
    shown = {name.replace("_", " "): row[name] for name in row if not name.startswith("batch_")}
    formats = {"step": ",", "loss": ".4f", "seconds": ".2f"}
    logger.info(
        "  ".join(
            f"{name} {value:{'.2%' if name.endswith('accuracy') else formats.get(name, '.4g')}}"
            for name, value in shown.items()
        )
    )
