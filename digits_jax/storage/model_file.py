"""A fitted model as one safetensors file: its arrays, and JSON that says how to rebuild it."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from safetensors import SafetensorError, safe_open

from digits_jax.config.config_dict import nest
from digits_jax.data.layout import FileLayout
from digits_jax.errors import RunFolderError
from digits_jax.evaluation.calibration import Calibration
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.knn import KNN, Memory
from digits_jax.models.registry import is_built_in
from digits_jax.pictures.style import ImageStyle, Ink, Limits
from digits_jax.runtime.placement import replicate
from digits_jax.storage import code_check
from digits_jax.storage.files import save_arrays
from digits_jax.storage.migrations import model_in_current_format
from digits_jax.storage.old_config import from_saved
from digits_jax.storage.run_folder import FORMAT_VERSION, MODEL

_SEEN, _SEEN_HASHES = "training_image_signatures", "training_image_hashes"
_CHECK_IMAGES, _CHECK_OUTPUTS = "code_check_images", "code_check_outputs"

Description = dict[str, Any]
Arrays = dict[str, Any]


def save(fitted: TrainedModel, folder: Path) -> None:
    """Write the model's file into a run's folder."""
    description, arrays = to_parts(fitted)
    save_arrays(folder / MODEL, arrays, description)


def load(folder: Path) -> TrainedModel:
    """The model in a run's folder, which may be in any released format."""
    path = folder / MODEL
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()["digits_jax"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise RunFolderError(f"Can't load {path}: {error}.") from error
    return from_parts(description, arrays, folder)


def to_parts(fitted: TrainedModel) -> tuple[Description, Arrays]:
    """All that a model is, as values that JSON can hold and as NumPy arrays by name."""
    spec, style = fitted.spec, fitted.style
    description = {
        "format_version": FORMAT_VERSION,
        "config": {
            "model": spec.model.to_dict(),
            "preprocess": spec.preprocess.to_dict(),
        },
        "image_shape": spec.image_shape,
        "class_names": spec.class_names,
        "form": style and {"ink": _by_name(style.ink), "limits": _by_name(style.limits)},
        "layout": _by_name(fitted.layout),
        "calibration": _by_name(fitted.calibration),
    }
    arrays = {name: v.get_value() for name, v in fitted.module.named_variables().items()}
    arrays |= {_SEEN: fitted.seen, _SEEN_HASHES: fitted.seen_hashes}
    arrays = {name: np.asarray(array) for name, array in arrays.items() if array is not None}
    if not is_built_in(spec.model.name):
        # The outputs are those of the model as it will be loaded, with its random keys reset.
        images = code_check.make_images(spec.image_shape)
        outputs = code_check.outputs(_module(spec, arrays), images)
        arrays |= {_CHECK_IMAGES: images, _CHECK_OUTPUTS: outputs}
    return description, arrays


def from_parts(description: Description, arrays: Arrays, folder: Path) -> TrainedModel:
    """The model that `to_parts` took apart, in this release or an earlier one, for run `folder`."""
    try:
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"its format, {version}, needs a newer digits_jax")
        description, arrays = model_in_current_format(description, arrays, folder)
        shape, style = tuple(description["image_shape"]), description["form"]
        config = nest(from_saved(description["config"]))
        spec = ModelSpec.of(config, shape, tuple(description["class_names"]))
        fitted = TrainedModel(
            spec,
            _module(spec, arrays),
            arrays.get(_SEEN),
            style and ImageStyle(shape, _built(Ink, style["ink"]), _built(Limits, style["limits"])),
            _built(Calibration, description["calibration"]),
            _built(FileLayout, description["layout"]),
            arrays.get(_SEEN_HASHES),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RunFolderError(f"Can't load {folder / MODEL}: {error}.") from error
    if _CHECK_IMAGES in arrays:
        code_check.require_same_outputs(
            fitted, arrays[_CHECK_IMAGES], arrays[_CHECK_OUTPUTS], folder
        )
    elif not is_built_in(spec.model.name):
        code_check.require_same_mistakes(fitted, folder)
    return fitted


def _module(spec: ModelSpec, arrays: Arrays) -> Classifier:
    module = nnx.eval_shape(lambda: Classifier(spec, nnx.Rngs(0)))
    variables = module.named_variables()
    saved = set(arrays) - {_SEEN, _SEEN_HASHES, _CHECK_IMAGES, _CHECK_OUTPUTS}
    if odd := sorted(set(variables) ^ saved):
        raise ValueError(f"it and the model '{spec.model.name}' differ in {odd[0]}")
    for name, variable in variables.items():
        if arrays[name].shape != variable.shape and not isinstance(variable, Memory):
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {variable.shape}")
        variable.set_value(replicate(arrays[name]))
    if isinstance(knn := module.body, KNN):
        knn.remember(knn.examples.get_value(), knn.labels.get_value())
    for _, node in nnx.iter_graph(module):
        if isinstance(node, nnx.RngStream):  # Not saved, since prediction draws nothing.
            node.key.set_value(jax.random.key(0))
            node.count.set_value(replicate(np.uint32(0)))
    return module


def _by_name(fields: Any) -> dict[str, Any] | None:
    return None if fields is None else fields._asdict()


def _built(kind: type, fields: dict[str, Any] | None) -> Any:
    """A named tuple from its fields by name. JSON has turned the tuples among them into lists."""
    if fields is None:
        return None
    return kind(
        **{
            name: tuple(v) if isinstance(v, list) else v
            for name, v in json.loads(
                json.dumps(fields).replace('"ground"', '"background"')
            ).items()
        }
    )
