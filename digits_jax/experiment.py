"""The one flow: config -> data -> fit -> evaluate -> run folder."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
from flax import nnx
from ml_collections import ConfigDict

from digits_jax import runtime
from digits_jax.clock import Clock
from digits_jax.config import validate
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.sources import load_dataset
from digits_jax.errors import DivergedError
from digits_jax.evaluation.metrics import score
from digits_jax.models.registry import find_architecture
from digits_jax.progress import Progress, no_progress
from digits_jax.storage import model_file, run_folder
from digits_jax.training.fit import fit
from digits_jax.training.predictor import Predictor

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    workdir: Path
    results: dict[str, Any]  # As in results.json.
    predictor: Predictor


def train(
    config: ConfigDict, workdir: str | Path | None = None, progress: Progress = no_progress
) -> Run:
    """Run one experiment into `workdir`, by default a new folder under `runs`.

    A run that diverges says so in its results.json, and raises `DivergedError`.
    """
    clock = Clock()
    validate(config)
    find_architecture(config.model.name)
    if folder := Path(workdir).expanduser() if workdir else None:
        run_folder.require_free(folder)  # Before a download, not after it.
    with clock.phase("load"):
        dataset = load_dataset(config.data, progress)
        provenance = _provenance(config, dataset)

    with run_folder.claim(folder, config) as folder:
        try:
            predictor = fit(config, dataset, clock, partial(_record, folder), progress)
        except DivergedError as error:
            outcome = {"status": "diverged", "reason": str(error), "accuracy": None}
            run_folder.write_results(folder, {**outcome, "seconds": clock.seconds(), **provenance})
            raise
        with clock.phase("evaluate"):
            scores = _evaluate(predictor, dataset.test, progress)
        model_file.save(predictor, folder)
        results = {"status": "finished", **scores, "seconds": clock.seconds(), **provenance}
        run_folder.write_results(folder, results)
    return Run(folder, results, predictor)


def _evaluate(predictor: Predictor, split: Split, progress: Progress) -> dict[str, Any]:
    log_probabilities = predictor.log_probabilities(
        predictor.batches(split.images), lambda done: progress("testing", done, len(split))
    )
    params = jax.tree.leaves(nnx.state(predictor.module, nnx.Param))
    return {
        **score(log_probabilities, split.labels),
        "model": predictor.blueprint.model.to_dict(),  # With what a search chose.
        "parameters": sum(param.size for param in params),
    }


def _provenance(config: ConfigDict, dataset: Dataset) -> dict[str, Any]:
    sizes = {name: len(split) for name, split in dataset.splits.items()}
    logger.info("%s: %s", config.data.source, ", ".join(f"{n:,} {s}" for s, n in sizes.items()))
    return {
        "format_version": run_folder.FORMAT_VERSION,
        "split": "test",
        "class_names": list(dataset.class_names),
        "sizes": sizes,
        "fingerprints": {name: split.fingerprint() for name, split in dataset.splits.items()},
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
