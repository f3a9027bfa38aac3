"""Checking that a config's model and preprocessing suit its task."""

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten
from digits_jax.config.fields import FIELDS
from digits_jax.config.registry import MODELS
from digits_jax.errors import ConfigError

# The fields that must keep their defaults in the sequence task, each with the reason.
_NOT_FOR_SEQUENCES = {
    "preprocess.size": "lines keep their proportions; config.data.picture_size sets their height",
    "preprocess.test_shift": "shifted copies of a line don't have the same frames",
    "train.label_smoothing": "a string has no one label for each frame to smooth",
    "model.conv_padding": "every column of a line must belong to a frame",
    "data.pixel_order": "lines are never transposed",
    "data.label_coding": "labels stay as they are written",
}


def check_task(config: ConfigDict) -> None:
    """Check that a config's task can be done with its other fields.

    Args:
        config: A whole config.

    Raises:
        ConfigError: A built-in model is meant for the other task, or a field can't apply to lines.
    """
    model = config.model.name
    if config.task != "sequence":
        if model == "reader":
            raise ConfigError("The model 'reader' reads strings. Set config.task to sequence.")
        return
    if model in MODELS.built_in_names and model != "reader":
        raise ConfigError(
            f"The model '{model}' gives one class for each image, so it can't read strings. Start"
            " from a recipe for the sequence task, such as svhn_numbers_fast."
        )
    values = flatten(config)
    for name, reason in _NOT_FOR_SEQUENCES.items():
        default = FIELDS[name].default
        if values[name] != default:
            raise ConfigError(f"For a reader, config.{name} must be {default}, since {reason}.")
    if config.preprocess.centre == "training_mean":
        raise ConfigError(
            "Lines differ in width, so they have no mean image. Set config.preprocess.centre to"
            " own_mean or none."
        )
