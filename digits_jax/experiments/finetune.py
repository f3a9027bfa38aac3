"""Fine-tuning: training a finished model a little more, on the user's own labelled pictures.

It is an ordinary run with `config.train.init_from`. This file only writes that run's config.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.config_dict import default_config, flatten, nest
from digits_jax.config.overrides import apply_overrides
from digits_jax.data.sources import ARRAYS
from digits_jax.experiments.parent import list_model_fields, load_network, load_run_data
from digits_jax.experiments.train import Run, check_config, train_on_dataset
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress, no_progress

_FIELDS = {
    "data.test_fraction": 0.15,
    "data.validation_fraction": 0.05,
    "augment.rotation": 10.0,
    "augment.zoom": 0.15,
    "augment.shear": 0.25,
    "augment.shift": 0.07,
    "train.batch_size": 32,
    "optimizer.name": "muon",
    "optimizer.schedule": "linear",
    "optimizer.momentum": 0.8,
    "optimizer.beta2": 0.95,
    "optimizer.weight_decay": 0.1,
}
_CLASSIFIER_FIELDS = {"train.label_smoothing": 0.1}

# More images can take more steps and larger ones, before the model learns them by heart. The steps
# and the learning rate for a number of images lie on straight lines between these points, on
# logarithmic axes.
_IMAGES = (10, 200, 3000, 100_000)
_STEPS = (100, 400, 2000, 12_000)
_LEARNING_RATES = (0.002, 0.005, 0.01, 0.01)
_EPOCHS = 5  # The run is cut into this many epochs, so that its log has that many rows.


def finetune(
    model: str | Path,
    data: Any,
    workdir: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
    *,
    command: str | None = None,
) -> Run:
    """Adapt a trained classifier or reader to some labelled data, or continue a stopped attempt.

    For example, `finetune("handwriting", "my_digits").predictor.predict("new.png")`.

    Args:
        model: A finished run's folder, or the name of a bundled model. It is not changed.
        data: A data set's name, a path, or arrays as for `train`.
        workdir: The new run's folder. By default it is a new one under `runs`.
        overrides: Config fields to set, by dotted name. None are needed.
        progress: Is called with a job's name, the amount done and the total.
        command: The command that the report says repeats this run.

    Returns:
        The new run. In its results, `accuracy` is measured on held-out images, and `parent` has the
        accuracy of `model` on the same ones.
    """
    clock = Clock()
    name = os.fspath(model)
    arrays = None if isinstance(data, str | os.PathLike) else data
    fields = flatten(default_config()) | list_model_fields(load_network(name)) | _FIELDS
    if fields["task"] == "classification":
        fields |= _CLASSIFIER_FIELDS
    fields["train.init_from"] = name
    fields["data.source"] = os.fspath(data) if arrays is None else ARRAYS

    # The length and the rate depend on the number of images, so the data is loaded first.
    config = _make_config(fields, overrides or {})
    with clock.phase("load"):
        dataset = load_run_data(config, progress, arrays)
    images = len(dataset.train)
    fields["optimizer.learning_rate"] = round(_interpolate(images, _LEARNING_RATES), 5)
    if "train.epochs" not in (overrides or {}):  # The user's own epochs are passes over the data.
        fields["train.epochs"] = float(_EPOCHS)
        fields["train.steps_per_epoch"] = round(_interpolate(images, _STEPS) / _EPOCHS)
    config = _make_config(fields, overrides or {})
    return train_on_dataset(config, lambda: dataset, workdir, progress, clock, command)


def _make_config(fields: Mapping[str, Any], overrides: Mapping[str, Any]) -> ConfigDict:
    """Build and check a config, in which the user's overrides have the last word."""
    config = apply_overrides(nest(fields), overrides)
    check_config(config)
    return config


def _interpolate(images: int, values: tuple[float, ...]) -> float:
    """Find the value for a number of images, given one for each of `_IMAGES`."""
    return float(np.exp(np.interp(np.log(images), np.log(_IMAGES), np.log(values))))
