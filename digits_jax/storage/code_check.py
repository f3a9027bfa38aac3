"""Checking that a user's network still computes what it did when its weights were saved.

A run holds no code, so the weights go into whatever code is registered under the model's name.
Comparing outputs catches an edit that matters, wherever it is, and lets any other edit pass.
"""

from pathlib import Path

import numpy as np
from flax import nnx
from numpy.typing import NDArray

from digits_jax.errors import RunFolderError
from digits_jax.evaluation.eval_step import eval_step
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import Classifier
from digits_jax.storage import run_folder
from digits_jax.storage.saved_run import SavedRun

# As shares of the outputs' spread, these allow for another device's rounding.
_TOLERANCES = {"float32": 0.005, "bfloat16": 0.05}
_CONFIDENCE_TOLERANCE = 0.05


def make_images(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Eight images of random specks, from sparse to dense. They hold none of the user's data."""
    rng = np.random.default_rng(0)
    density = np.geomspace(0.02, 0.9, 8).reshape(-1, 1, 1, 1)
    return (rng.integers(128, 256, (8, *shape)) * (rng.random((8, *shape)) < density)).astype("u1")


def outputs(module: Classifier, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The module's log-probabilities for `images`."""
    graph, variables = nnx.split(module)
    return np.asarray(eval_step(graph, False, variables, images))


def require_same_outputs(
    fitted: TrainedModel, images: NDArray[np.uint8], saved: NDArray[np.float32], folder: Path
) -> None:
    """Raise `RunFolderError` unless the model still gives the `saved` outputs for `images`."""
    spread = np.ptp(np.nan_to_num(saved, neginf=0), axis=1).mean()
    tolerance = _TOLERANCES[fitted.spec.model.compute_dtype] * spread + 1e-5
    if not np.allclose(outputs(fitted.module, images), saved, 0, tolerance, equal_nan=True):
        raise _changed(fitted, folder)


def require_same_mistakes(fitted: TrainedModel, folder: Path) -> None:
    """The same check for a run in format 3, which saved no outputs but its worst mistakes."""
    if not (folder / run_folder.RESULTS).exists():
        return
    examples = SavedRun.open(folder).examples
    if examples is None or not len(examples.mistakes):
        return
    probabilities = np.exp(fitted.log_probabilities(examples.mistakes))
    predicted = examples.predicted[examples.mistake_rows]
    confidence = probabilities[np.arange(len(predicted)), predicted]
    if abs(confidence - examples.mistake_confidence).mean() > _CONFIDENCE_TOLERANCE:
        raise _changed(fitted, folder)


def _changed(fitted: TrainedModel, folder: Path) -> RunFolderError:
    return RunFolderError(
        f"The code of the model '{fitted.spec.model.name}' has changed since {folder} was"
        " trained: the saved weights no longer give the outputs that they gave then. Give the"
        " earlier code as --config, or train again."
    )
