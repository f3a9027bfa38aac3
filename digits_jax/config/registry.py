"""The names that a config can choose, and the decorators that add a user's own.

A config file that registers something must not have to import the training code, so the built-in
choices are only named here. Their code is in `models/` and `training/`.
"""

import hashlib
import linecache
import sys
from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType
from typing import Any, TypeVar

from digits_jax.config.source_code import source_fingerprint
from digits_jax.errors import ConfigError, suggest_name

Code = Callable[..., Any]  # A function or a class.
_Registered = TypeVar("_Registered", bound=Code)


class Registry:
    """The built-in and the registered choices of one kind, such as optimizers.

    Attributes:
        kind: What is chosen, as a word for messages.
        built_in_names: The names of the package's own choices.
        registered: The user's own functions or classes, by name.
        file_hashes: For each of those, a hash of the file that registered it, as it was then.
    """

    def __init__(self, kind: str, built_in_names: tuple[str, ...]) -> None:
        self.kind = kind
        self.built_in_names = built_in_names
        self.registered: dict[str, Code] = {}
        self.file_hashes: dict[str, str] = {}

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that can be chosen now."""
        return (*self.built_in_names, *self.registered)

    def decorator(self, name: str) -> Callable[[_Registered], _Registered]:
        """Make the decorator that registers a function or a class.

        Args:
            name: The name to register it under. It replaces whatever was registered so before.

        Returns:
            A decorator, which returns what it is given.

        Raises:
            ConfigError: The name is not text, or is that of a built-in choice.
        """
        if not isinstance(name, str) or not name:
            raise ConfigError(f'Give your {self.kind} a name: @register_{self.kind}("mine").')
        if name in self.built_in_names:
            raise ConfigError(
                f"'{name}' is a built-in {self.kind}. Register yours under another name."
            )

        def register(code: _Registered) -> _Registered:
            self.registered[name] = code
            self.file_hashes[name] = _hash_file(sys._getframe(1).f_code.co_filename)
            return code

        return register

    def find(self, name: str, built_in: Mapping[str, Code]) -> Code:
        """Look a name up.

        Args:
            name: The name that a config chose.
            built_in: The package's own functions or classes of this kind, by name.

        Returns:
            The function or class of that name.

        Raises:
            ConfigError: Nothing has that name.
        """
        choices = {**built_in, **self.registered}
        if name not in choices:
            raise ConfigError(
                f"There is no {self.kind} '{name}'.{suggest_name(name, choices)} The choices are"
                f" {', '.join(choices)}. For your own, load the config file that registers it."
            )
        return choices[name]

    def hash_code(self, name: str) -> str | None:
        """Hash registered code as it is now, with the user's functions and constants that it uses.

        Args:
            name: The name that a config chose.

        Returns:
            The hash, or None if the name is that of a built-in choice.
        """
        if name not in self.registered:
            return None
        code = self.registered[name]
        if isinstance(code, FunctionType | partial | type):
            return source_fingerprint(code)
        # It is a method or a callable object, so its class and its attributes are hashed.
        owner = getattr(code, "__self__", code)
        return source_fingerprint([type(owner), getattr(owner, "__dict__", None)])


MODELS = Registry("model", ("mlp", "cnn", "convnet", "reader", "knn"))
OPTIMIZERS = Registry("optimizer", ("adam", "tensorflow_adam", "sgd", "dampened_sgd", "muon"))
LOSSES = Registry("loss", ("auto",))
AUGMENTATIONS = Registry("augmentation", ("none",))


def register_model(name: str) -> Callable[[_Registered], _Registered]:
    """Register an NNX module, which maps a batch of images to logits.

    The module is built as `Module(config.model, image_shape, classes, rngs=rngs)`.

    For the sequence task it is called as `module(images, mask)`, where `mask` is False for each
    column of padding. It gives logits of shape (batch, width / 4, classes), with the blank first.

    Args:
        name: The value of `config.model.name` that chooses it.

    Returns:
        A decorator for the module's class.
    """
    return MODELS.decorator(name)


def register_optimizer(name: str) -> Callable[[_Registered], _Registered]:
    """Register a function that builds an Optax optimizer.

    It is called as `function(config.optimizer, learning_rate)`, where `learning_rate` is an Optax
    schedule. For example:

        @register_optimizer("lion")
        def lion(config, learning_rate):
            return optax.lion(learning_rate, weight_decay=config.weight_decay, mask=kernel_mask)

    Args:
        name: The value of `config.optimizer.name` that chooses it.

    Returns:
        A decorator for the function.
    """
    return OPTIMIZERS.decorator(name)


def register_loss(name: str) -> Callable[[_Registered], _Registered]:
    """Register a loss function, which gives each image's loss or their mean.

    It is called as `function(config.loss, logits, targets)`. Both arrays have the shape (batch,
    classes), and the targets are one-hot labels after any label smoothing. A function that has a
    parameter called `labels`, `images`, `model` or `params` is given that too. For example:

        @register_loss("brier")
        def brier(config, logits, targets):
            return optax.squared_error(jax.nn.softmax(logits), targets).sum(axis=1)

    For the sequence task, the logits have the shape (batch, frames, classes). Each row of the
    targets has a string's characters, numbered from 1, and then zeros.

    Args:
        name: The value of `config.loss.name` that chooses it.

    Returns:
        A decorator for the function.
    """
    return LOSSES.decorator(name)


def register_augmentation(name: str) -> Callable[[_Registered], _Registered]:
    """Register a function that changes a batch of training images at random.

    It is called as `function(config.augment, key, images)`, with a new JAX random key at each
    step. The images are preprocessed, and have the shape (batch, height, width, channels). For
    example:

        @register_augmentation("noise")
        def noise(config, key, images):
            return images + 0.1 * jax.random.normal(key, images.shape)

    For the sequence task, the images are lines with padding to their right. A function that has a
    parameter called `mask` is given an array of shape (batch, width) that is False for the padding.

    Args:
        name: The value of `config.augment.name` that chooses it.

    Returns:
        A decorator for the function.
    """
    return AUGMENTATIONS.decorator(name)


def _hash_file(path: str) -> str:
    """Hash the text of a Python file or of a notebook's cell."""
    linecache.checkcache()
    text = "".join(linecache.getlines(path))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
