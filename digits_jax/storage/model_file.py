"""A fitted model as one safetensors file: its arrays, and JSON that says how to rebuild it."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict
from safetensors import SafetensorError, safe_open

from digits_jax.config import default_config, flatten, nest
from digits_jax.data.form import Form, Ink
from digits_jax.errors import RunFolderError
from digits_jax.evaluation.calibration import Calibration
from digits_jax.models.classifier import Blueprint, Classifier
from digits_jax.models.knn import KNN, Memory
from digits_jax.storage.files import save_arrays
from digits_jax.storage.run_folder import FORMAT_VERSION, MODEL
from digits_jax.training.fitted import Fitted
from digits_jax.training.placement import replicate

_SEEN = "training_image_hashes"


def save(fitted: Fitted, folder: Path) -> None:
    blueprint = fitted.blueprint
    description = {
        "format_version": FORMAT_VERSION,
        "config": {
            "data": {"value_range": blueprint.value_range},
            "model": blueprint.model.to_dict(),
            "preprocess": blueprint.preprocess.to_dict(),
        },
        "image_shape": blueprint.image_shape,
        "class_names": blueprint.class_names,
        "ink": fitted.form and fitted.form.ink and fitted.form.ink._asdict(),
        "calibration": fitted.calibration and fitted.calibration._asdict(),
    }
    arrays = {name: v.get_value() for name, v in fitted.module.named_variables().items()}
    save_arrays(
        folder / MODEL, arrays | ({} if fitted.seen is None else {_SEEN: fitted.seen}), description
    )


def load(folder: Path) -> Fitted:
    path = folder / MODEL
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()["digits_jax"])
            blueprint = _blueprint(description)
            form, calibration = _form(description), description.get("calibration")
            calibration = calibration and Calibration(
                **{k: float(v) for k, v in calibration.items()}
            )
            module = nnx.eval_shape(lambda: Classifier(blueprint, nnx.Rngs(0)))
            variables = module.named_variables()
            keys = _current_names(file.keys())
            seen = file.get_tensor(_SEEN) if keys.pop(_SEEN, None) else None
            if odd := sorted(set(variables) ^ set(keys)):
                raise ValueError(f"it and the model '{blueprint.model.name}' differ in {odd[0]}")
            for name, variable in variables.items():
                array = file.get_tensor(keys[name])
                if array.shape != variable.shape and not isinstance(variable, Memory):
                    raise ValueError(f"{name} has shape {array.shape}, not {variable.shape}")
                variable.set_value(replicate(array))
            if isinstance(knn := module.body, KNN):
                knn.remember(knn.examples.get_value(), knn.labels.get_value())
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise RunFolderError(f"Can't load {path}: {error}.") from error
    for _, node in nnx.iter_graph(module):
        if isinstance(node, nnx.RngStream):  # Not saved, since prediction draws nothing.
            node.key.set_value(jax.random.key(0))
            node.count.set_value(replicate(np.uint32(0)))
    return Fitted(blueprint, module, seen, form, calibration)


def _form(description: dict[str, Any]) -> Form | None:
    if "ink" not in description:  # Before format 3.
        return None
    ink = description["ink"]
    return Form(tuple(description["image_shape"]), ink and Ink(**ink))


def _current_names(keys: list[str]) -> dict[str, str]:
    """The file's key for each variable. Format 1 kept a KNN's examples inside a saved index."""
    if "body.index.examples" not in keys:
        return {key: key for key in keys}
    others = {key: key for key in keys if not key.startswith("body.index.")}
    return others | {"body.examples": "body.index.examples"}


def _blueprint(description: dict[str, Any]) -> Blueprint:
    if description["format_version"] > FORMAT_VERSION:
        raise ValueError(f"its format, {description['format_version']}, needs a newer digits_jax")
    # A field added since the model was saved takes its default.
    config = nest(flatten(default_config()) | flatten(ConfigDict(description["config"])))
    return Blueprint.of(
        config, tuple(description["image_shape"]), tuple(description["class_names"])
    )
