"""Checking that a user's network still computes what it did when its weights were saved.

A run holds no code, so the weights go into whatever code is registered under the model's name.
Comparing outputs catches an edit that matters, wherever it is, and lets any other edit pass.
"""

from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from numpy.typing import NDArray

from digits_jax.errors import RunFolderError
from digits_jax.evaluation.eval_step import eval_step
from digits_jax.evaluation.trained_model import LogProbabilities, TrainedModel
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.pictures.text_lines import FRAME_WIDTH, MIN_WIDTH, PADDING

# These are shares of the outputs' spread. They allow for another device's rounding.
_TOLERANCES = {"float32": 0.005, "bfloat16": 0.05}
_IMAGES = 8
_LINE_WIDTH = MIN_WIDTH + _IMAGES * FRAME_WIDTH


def make_images(spec: ModelSpec) -> NDArray[Any]:
    """Make the images that the outputs are compared on. They hold none of the user's data.

    Args:
        spec: The model's spec.

    Returns:
        Eight images of random specks, from sparse to dense. A reader's are padded lines of eight
        different widths, so that a change to how it treats padding is noticed too.
    """
    if spec.task != "sequence":
        return _make_specks(spec.image_shape)
    height, _, channels = spec.image_shape
    lines = _make_specks((height, _LINE_WIDTH, channels)).astype(np.int16)
    for number, line in enumerate(lines):
        line[:, _LINE_WIDTH - number * FRAME_WIDTH :] = PADDING
    return lines


def _make_specks(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Make images of random specks, each with the given height, width and channels."""
    rng = np.random.default_rng(0)
    density = np.geomspace(0.02, 0.9, _IMAGES).reshape(-1, 1, 1, 1)
    brightness = rng.integers(128, 256, (_IMAGES, *shape))
    is_speck = rng.random((_IMAGES, *shape)) < density
    return (brightness * is_speck).astype(np.uint8)


def compute_outputs(module: Classifier, images: NDArray[Any]) -> LogProbabilities:
    """Run a module on the images of the check.

    Args:
        module: The module.
        images: What `make_images` gave.

    Returns:
        Its log-probabilities, without calibration or test-time shifts.
    """
    graph, variables = nnx.split(module)
    return np.asarray(eval_step(graph, False, variables, images))


def check_outputs(
    model: TrainedModel, images: NDArray[Any], saved: LogProbabilities, folder: Path
) -> None:
    """Check that a model still gives the outputs that it gave when it was saved.

    Args:
        model: The model, built from the code that is registered now.
        images: The saved images of the check.
        saved: The saved outputs for them.
        folder: The run's folder, for the message.

    Raises:
        RunFolderError: The outputs differ by more than rounding.
    """
    # A frame of padding has a huge spread, so a reader's is measured on each line's first frame.
    rows = saved[:, 0] if model.spec.task == "sequence" else saved
    spread = np.ptp(np.nan_to_num(rows, neginf=0), axis=1).mean()
    tolerance = _TOLERANCES[model.spec.model.compute_dtype] * spread + 1e-5
    outputs = compute_outputs(model.module, images)
    if not np.allclose(outputs, saved, rtol=0, atol=tolerance, equal_nan=True):
        raise code_changed_error(model, folder)


def code_changed_error(model: TrainedModel, folder: Path) -> RunFolderError:
    """Make the error for a network whose outputs have changed.

    Args:
        model: The model.
        folder: The run's folder.

    Returns:
        The error, which says what to do.
    """
    return RunFolderError(
        f"The code of the model '{model.spec.model.name}' has changed since {folder} was"
        " trained: the saved weights no longer give the outputs that they gave then. Give the"
        " earlier code as --config, or train again."
    )
