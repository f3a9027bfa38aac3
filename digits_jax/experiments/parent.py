"""A run's parent: the trained model that it starts from, which `config.train.init_from` names."""

import hashlib
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten
from digits_jax.config.unused_fields import unused_fields
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.loading import load_dataset
from digits_jax.data.normalise import TrainingFormat
from digits_jax.data.parent import ParentData
from digits_jax.errors import ConfigError
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.inference.predictor import Predictor, load, read_digits
from digits_jax.models.knn import KNN
from digits_jax.runtime.progress import Progress
from digits_jax.tasks import TASKS

# These fields don't change what the parent's weights mean, so a run may set them as it likes.
_FREE_FIELDS = (
    "model.dropout",
    "model.batch_norm_momentum",
    "model.batch_norm_shift",
    "model.compute_dtype",
    "model.init",
    "model.init_stddev",
    "model.whiten_stem",
    "preprocess.test_shift",
)
_HASH_LENGTH = 16  # In hexadecimal digits.


def load_network(name: str) -> Predictor:
    """Load a model that has weights to start from.

    Args:
        name: A finished run's folder, or a bundled model's name.

    Returns:
        The model.

    Raises:
        ConfigError: It is a KNN.
    """
    model = load(name)
    if model.spec.architecture is KNN:
        raise ConfigError(f"{name} is a KNN, which has no weights to start from. Train a new one.")
    return model


def list_model_fields(model: TrainedModel) -> dict[str, Any]:
    """List the config fields that a model was built from.

    Args:
        model: The model.

    Returns:
        Its task, and its fields of `config.model` and `config.preprocess`, by dotted name.
    """
    spec = model.spec
    sections = {"model": spec.model.to_dict(), "preprocess": spec.preprocess.to_dict()}
    return {"task": spec.task, **flatten(ConfigDict(sections))}


def load_parent(config: ConfigDict) -> Predictor | None:
    """Load a run's parent, if it has one.

    Args:
        config: The whole config.

    Returns:
        The parent, or None if the run starts from random weights.

    Raises:
        ConfigError: The config describes another network, or other preprocessing.
    """
    name = config.train.init_from
    if not name:
        return None
    parent = load_network(name)
    values = flatten(config)
    may_differ = {*_FREE_FIELDS, *unused_fields(config)}
    for field, value in list_model_fields(parent).items():
        if values.get(field) != value and field not in may_differ:
            raise ConfigError(
                f"config.{field} is {values.get(field)!r}, but {name} was trained with {value!r}. A"
                " run keeps the network and the preprocessing of the model that it starts from."
                " `digits-jax finetune` copies them for you."
            )
    return parent


def load_run_data(config: ConfigDict, progress: Progress, arrays: Any) -> Dataset:
    """Load a run's data, in its parent's image style if it has a parent.

    Args:
        config: The whole config.
        progress: Is told how far downloads and other long steps have come.
        arrays: Data that stands in for `config.data.source`, or None.

    Returns:
        The data set.
    """
    parent = load_parent(config)
    parent_data = None
    if parent is not None:
        training_format = TrainingFormat(parent.find_style(), parent.layout)
        signatures = parent.training_images.find_signatures()
        parent_data = ParentData(training_format, parent.class_names, signatures)
    return load_dataset(config.data, progress, arrays, read_digits, config.task, parent_data)


def hash_weights(model: TrainedModel) -> str:
    """Give a short checksum of a model's weights, by which a stopped run recognises its parent.

    Args:
        model: The model.

    Returns:
        The checksum.
    """
    digest = hashlib.sha256()
    for _, variable in sorted(model.module.named_variables().items()):
        digest.update(np.asarray(variable.get_value()).tobytes())
    return digest.hexdigest()[:_HASH_LENGTH]


def measure_accuracy(
    parent: TrainedModel, split: Split, class_names: tuple[str, ...]
) -> float | None:
    """Score a parent on a run's held-out split. An image of a class that it lacks is a mistake.

    Args:
        parent: The parent.
        split: The split.
        class_names: The run's class names.

    Returns:
        The accuracy, or None if the split is empty.
    """
    if not len(split):
        return None
    outputs = parent.log_probabilities(split.images)
    predicted = TASKS[parent.spec.task].decode(outputs, parent.class_names).labels
    if split.has_lines:
        return float(np.mean(predicted == split.labels))
    is_right = np.array(parent.class_names)[predicted] == np.array(class_names)[split.labels]
    if split.unread is not None:
        is_right &= ~split.unread
    return float(is_right.mean())
