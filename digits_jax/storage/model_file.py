"""A trained model as one safetensors file: its arrays, and JSON that says how to rebuild it.

Safetensors is a file format for named arrays. Unlike a pickle, loading it runs no code.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from digits_jax.config.registry import MODELS
from digits_jax.data.layout import FileLayout
from digits_jax.errors import RunFolderError
from digits_jax.evaluation.calibration import Calibration
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.models.knn import KNN, Memory
from digits_jax.models.sequence_model import build_module
from digits_jax.pictures.style import ImageStyle, Ink, Limits
from digits_jax.runtime.placement import replicate
from digits_jax.storage import code_check, migrations
from digits_jax.storage.config_file import config_from_json, config_to_json
from digits_jax.storage.file_names import FORMAT_VERSION, MODEL
from digits_jax.storage.files import DAMAGED_FILE_ERRORS, read_arrays, save_arrays
from digits_jax.storage.migrations import Arrays, Description

_ABOUT_TRAINING_IMAGES = "training_image_"  # The names of such arrays start with this.
_CHECK_IMAGES = "code_check_images"
_CHECK_OUTPUTS = "code_check_outputs"
_DESCRIPTION_KEYS = {
    "format_version",
    "config",
    "image_shape",
    "class_names",
    "style",
    "layout",
    "calibration",
}


def save(model: TrainedModel, folder: Path) -> None:
    """Write a model's file.

    Args:
        model: The model.
        folder: The run's folder.
    """
    description, arrays = to_parts(model)
    save_arrays(folder / MODEL, arrays, description)


def load(folder: Path) -> TrainedModel:
    """Read a model's file, which this release or an earlier one wrote.

    Args:
        folder: The run's folder.

    Returns:
        The model.

    Raises:
        RunFolderError: The file is damaged, or doesn't fit this release or the registered code.
    """
    try:
        arrays, description = read_arrays(folder / MODEL)
    except DAMAGED_FILE_ERRORS as error:
        raise RunFolderError(f"Can't load {folder / MODEL}: {error}.") from error
    return from_parts(description, arrays, folder)


def to_parts(model: TrainedModel) -> tuple[Description, Arrays]:
    """Take a model apart into plain data.

    Args:
        model: The model.

    Returns:
        A description that JSON can hold, and NumPy arrays by name.
    """
    spec = model.spec
    config = ConfigDict(
        {"task": spec.task, "model": spec.model.to_dict(), "preprocess": spec.preprocess.to_dict()}
    )
    description = {
        "format_version": FORMAT_VERSION,
        "config": config_to_json(config),
        "image_shape": spec.image_shape,
        "class_names": spec.class_names,
        "style": _style_to_json(model.training_images.style),
        "layout": _tuple_to_json(model.layout),
        "calibration": _tuple_to_json(model.calibration),
    }
    variables = model.module.named_variables()
    weights = {name: np.asarray(variable.get_value()) for name, variable in variables.items()}
    arrays = weights | model.training_images.arrays
    if spec.model.name not in MODELS.built_in_names:
        # The outputs are those of the model as it will be loaded, with its random keys reset.
        images = code_check.make_images(spec)
        arrays[_CHECK_IMAGES] = images
        arrays[_CHECK_OUTPUTS] = code_check.compute_outputs(_build_module(spec, weights), images)
    return description, arrays


def from_parts(description: Description, arrays: Arrays, folder: Path) -> TrainedModel:
    """Put together a model that `to_parts` took apart, in this release or an earlier one.

    Args:
        description: The model's description.
        arrays: Its arrays.
        folder: The folder of its run.

    Returns:
        The model.

    Raises:
        RunFolderError: The parts are damaged, or don't fit this release or the registered code.
    """
    try:
        description, arrays = migrations.upgrade_model(description, arrays, folder)
        model = _build_model(description, arrays, folder)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RunFolderError(f"Can't load {folder / MODEL}: {error}.") from error
    if _CHECK_IMAGES in arrays:
        code_check.check_outputs(model, arrays[_CHECK_IMAGES], arrays[_CHECK_OUTPUTS], folder)
    elif model.spec.model.name not in MODELS.built_in_names:
        migrations.check_network_by_its_mistakes(model, folder)
    return model


def _build_model(description: Description, arrays: Arrays, folder: Path) -> TrainedModel:
    """Build a model from parts that are in the current format."""
    unknown = sorted(description.keys() - _DESCRIPTION_KEYS)
    if unknown:
        raise ValueError(f"there is no field {unknown[0]}")
    weights = {}
    about_images = {}
    for name, array in arrays.items():
        if name.startswith(_ABOUT_TRAINING_IMAGES):
            about_images[name] = array
        elif name not in (_CHECK_IMAGES, _CHECK_OUTPUTS):
            weights[name] = array

    config = config_from_json(description["config"])
    image_shape = tuple(description["image_shape"])
    spec = ModelSpec.of(config, image_shape, tuple(description["class_names"]))
    style = _style_from_json(description["style"], image_shape)
    return TrainedModel(
        spec=spec,
        module=_build_module(spec, weights),
        training_images=migrations.open_training_images(style, about_images, folder),
        layout=_tuple_from_json(FileLayout, description["layout"]),
        calibration=_tuple_from_json(Calibration, description["calibration"]),
    )


def _build_module(spec: ModelSpec, weights: Arrays) -> Classifier:
    """Build a module that has the saved weights, without first drawing random ones."""
    module = nnx.eval_shape(lambda: build_module(spec, nnx.Rngs(0)))
    variables = module.named_variables()
    unmatched = sorted(variables.keys() ^ weights.keys())
    if unmatched:
        raise ValueError(f"it and the model '{spec.model.name}' differ in {unmatched[0]}")
    for name, variable in variables.items():
        if weights[name].shape != variable.shape and not isinstance(variable, Memory):
            raise ValueError(f"{name} has shape {weights[name].shape}, not {variable.shape}")
        variable.set_value(replicate(weights[name]))

    if isinstance(module.body, KNN):  # Its search index isn't saved, and is built again.
        module.body.remember(module.body.examples.get_value(), module.body.labels.get_value())
    for _, node in nnx.iter_graph(module):
        if isinstance(node, nnx.RngStream):  # Random keys aren't saved, as prediction uses none.
            node.key.set_value(jax.random.key(0))
            node.count.set_value(replicate(np.uint32(0)))
    return module


def _style_to_json(style: ImageStyle | None) -> dict[str, Any] | None:
    """Prepare an image style for saving. Its shape is saved apart from it."""
    if style is None:
        return None
    return {"ink": _tuple_to_json(style.ink), "limits": _tuple_to_json(style.limits)}


def _style_from_json(saved: dict[str, Any] | None, shape: tuple[int, ...]) -> ImageStyle | None:
    """Undo `_style_to_json`."""
    if saved is None:
        return None
    ink = _tuple_from_json(Ink, saved["ink"])
    return ImageStyle(shape, ink, _tuple_from_json(Limits, saved["limits"]))


def _tuple_to_json(named_tuple: Any) -> dict[str, Any] | None:
    """Prepare a named tuple for saving. The names of its fields become part of the format."""
    return None if named_tuple is None else named_tuple._asdict()


def _tuple_from_json(kind: type, saved: dict[str, Any] | None) -> Any:
    """Undo `_tuple_to_json`. JSON has turned the tuples among the fields into lists."""
    if saved is None:
        return None
    fields = {
        name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
    }
    return kind(**fields)
