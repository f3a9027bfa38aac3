"""What a run ends with: its scores, what is needed to trust them, and the files that hold both."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import Dataset, Split
from digits_jax.evaluation.examples import Examples
from digits_jax.evaluation.metrics import no_better_than_guessing, score
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.registry import code_fingerprints
from digits_jax.runtime import distributed, environment
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.files import save_arrays, save_json
from digits_jax.storage.saved_run import SavedRun

NOTHING_LEARNED = "nothing_learned"  # A status in results.json.
_FEWEST_TO_TELL = 30  # With fewer held-out images, the training images tell whether it has learned.
_CHECKED = 1024  # Training images.


def describe_data(
    class_names: Sequence[str], splits: Mapping[str, Split], left_out: Mapping[str, int] | None
) -> dict[str, Any]:
    return {
        "status": "finished",
        "format_version": run_folder.FORMAT_VERSION,
        "split": "test" if "test" in splits else None,
        "class_names": list(class_names),
        "sizes": {name: len(split) for name, split in splits.items()},
        "class_counts": {
            name: np.bincount(split.labels, minlength=len(class_names)).tolist()
            for name, split in splits.items()
        },
        "classes_not_in_training": _not_in_training(class_names, splits),
        "copies_left_out": left_out,
        "fingerprints": {name: split.fingerprint for name, split in splits.items()},
        **environment.describe(),
    }


def _not_in_training(class_names: Sequence[str], splits: Mapping[str, Split]) -> list[str]:
    if "train" not in splits:
        return []
    labels = np.concatenate([split.labels for split in splits.values()])
    return [class_names[label] for label in np.setdiff1d(labels, splits["train"].labels)]


def provenance(config: ConfigDict, dataset: Dataset, command: str) -> dict[str, Any]:
    return describe_data(dataset.class_names, dataset.splits, dataset.left_out) | {
        **code_fingerprints(config.model.name),
        "command": command,
    }


def origin(about: Mapping[str, Any]) -> dict[str, Any]:
    """All but the config that must be the same for a run to go on."""
    splits = {
        f"the {name} split": f"{about['sizes'][name]:,} images ({fingerprint})"
        for name, fingerprint in about["fingerprints"].items()
    }
    return splits | {
        "the list of classes": about["class_names"],
        "the model's code": about.get("code"),
        run_folder.NETWORK_CODE: about.get("network_code"),
    }


def score_split(
    fitted: TrainedModel, split: Split, progress: Progress
) -> tuple[dict[str, Any], NDArray[np.float32]]:
    """The scores, and the log-probabilities that they come from."""
    found = fitted.log_probabilities(
        split.images, lambda done: progress("testing", done, len(split))
    )
    params = jax.tree.leaves(nnx.state(fitted.module, nnx.Param))
    return (score(found, split.labels, split.unread) if len(split) else {"accuracy": None}) | {
        "calibrated": fitted.calibration is not None,
        "model": fitted.spec.model.to_dict(),  # With what a search chose.
        "parameters": sum(param.size for param in params),
    }, found


def _verdict(fitted: TrainedModel, dataset: Dataset, scores: dict[str, Any]) -> dict[str, str]:
    """A new status and its reason if the model has learned nothing, and otherwise nothing."""
    if np.sum(scores.get("confusion", 0)) + scores.get("unread", 0) < _FEWEST_TO_TELL:
        other = dataset.validation
        if other is None or len(other) < _FEWEST_TO_TELL:
            other = dataset.train[:: -(-len(dataset.train) // _CHECKED)]
        scores = score(fitted.log_probabilities(other.images), other.labels, other.unread)
    if not (how := no_better_than_guessing(scores)):
        return {}
    return {
        "status": NOTHING_LEARNED,
        "reason": f"The run ended no better than guessing: {how}. Check with `digits-jax inspect`"
        " that the labels match the images in every split. If they do, train for longer or change"
        " config.optimizer.learning_rate.",
    }


def conclude(
    config: ConfigDict,
    fitted: TrainedModel | None,
    dataset: Dataset,
    about: dict[str, Any],
    folder: Path,
    clock: Clock,
    progress: Progress,
) -> dict[str, Any]:
    """Score the split that `about` names, and write the run's last files."""
    scores: dict[str, Any] = {"accuracy": None}
    if fitted:
        held_out = dataset.splits.get(about["split"], dataset.train[:0])
        with clock.phase("evaluate"):
            scores, found = score_split(fitted, held_out, progress)
            about = about | _verdict(fitted, dataset, scores)
        model_file.save(fitted, folder)
        save_arrays(
            folder / run_folder.EXAMPLES, Examples.of(dataset.train, held_out, found)._asdict()
        )
    results = {"status": about["status"], **scores, "seconds": clock.seconds(), **about}
    if config.run.report and distributed.leads():
        from digits_jax.report.page import write_report  # Matplotlib is slow to import.

        write_report(SavedRun(folder, results))
    save_json(folder / run_folder.RESULTS, results)
    (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
    shutil.rmtree(folder / f"{run_folder.CHECKPOINT}.partial", ignore_errors=True)
    return results
