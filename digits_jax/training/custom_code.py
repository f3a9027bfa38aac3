"""Calling a user's own code in `train_step`, with clear errors for the usual mistakes."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from digits_jax.errors import ConfigError
from digits_jax.training.settings import ConfiguredFunction


def call_loss(loss: ConfiguredFunction, logits: Array, targets: Array, **extras: Any) -> Array:
    """Call a function that was given to `register_loss`.

    Args:
        loss: The function, with `config.loss`.
        logits: The model's outputs for a batch.
        targets: What the logits should predict.
        **extras: Further values. The function is given those that it has a parameter for.

    Returns:
        The loss of each image, or their mean.

    Raises:
        ConfigError: The function returned something else.
    """
    wanted = _choose_extras(loss, extras)
    with explain_missing_field("loss"):
        losses = loss.function(loss.config, logits, targets, **wanted)
    if getattr(losses, "shape", None) not in ((), (len(logits),)):
        advice = "If it has a number for each class, add them up with .sum(axis=1)."
        if logits.ndim == 3:
            advice = "If it has numbers for each frame of a line, add them up."
        raise ConfigError(
            f"The loss '{loss.config.name}' must return one number, or one for each of the"
            f" {len(logits)} images, not {_describe(losses)}. {advice}"
        )
    return jnp.asarray(losses, jnp.float32)


def call_augmentation(
    augmentation: ConfiguredFunction, key: Array, images: Array, **extras: Any
) -> Array:
    """Call a function that was given to `register_augmentation`.

    Args:
        augmentation: The function, with `config.augment`.
        key: A random key.
        images: A batch of preprocessed images.
        **extras: Further values. The function is given those that it has a parameter for.

    Returns:
        The changed images.

    Raises:
        ConfigError: The function returned something of another shape.
    """
    wanted = _choose_extras(augmentation, extras)
    with explain_missing_field("augment"):
        changed = augmentation.function(augmentation.config, key, images, **wanted)
    if getattr(changed, "shape", None) != images.shape:
        raise ConfigError(
            f"The augmentation '{augmentation.config.name}' must return images of the shape that"
            f" it is given, {images.shape}, not {_describe(changed)}."
        )
    return changed


@contextmanager
def explain_missing_field(section: str) -> Iterator[None]:
    """Say what to do if the code in a `with` block reads a config field that doesn't exist.

    Args:
        section: The name of the section of the config that the code is given.

    Raises:
        ConfigError: The code read such a field.
    """
    try:
        yield
    except AttributeError as error:
        if not isinstance(error.obj, ConfigDict):
            raise
        raise ConfigError(
            f"Your code reads the field {error.name} of config.{section}, which is the only section"
            f" that it is given, and there is no such field. Add it in get_config(), inside `with"
            f" config.unlocked():`, as config.{section}.{error.name} = ..."
        ) from error


def _choose_extras(code: ConfiguredFunction, extras: dict[str, Any]) -> dict[str, Any]:
    """Pick the further values that a user's function has a parameter for."""
    # The first three parameters are passed by position, whatever they are called.
    other_parameters = list(inspect.signature(code.function).parameters)[3:]
    return {name: value for name, value in extras.items() if name in other_parameters}


def _describe(result: Any) -> str:
    """Say what a function returned, for a message."""
    if hasattr(result, "shape"):
        return f"an array of shape {result.shape}"
    return f"a value of type {type(result).__name__}"
