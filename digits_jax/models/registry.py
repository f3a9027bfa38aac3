"""The architectures that `config.model.name` can name."""

import hashlib
import linecache
import sys
from collections.abc import Callable
from typing import TypeVar

from flax import nnx

from digits_jax.config.source_code import source_fingerprint
from digits_jax.errors import ConfigError, suggestion
from digits_jax.models.cnn import CNN
from digits_jax.models.convnet import ConvNet
from digits_jax.models.knn import KNN
from digits_jax.models.mlp import MLP

Architecture = Callable[..., nnx.Module]
_Class = TypeVar("_Class", bound=Architecture)

_BUILT_IN: dict[str, Architecture] = {"mlp": MLP, "cnn": CNN, "convnet": ConvNet, "knn": KNN}
_registered = dict(_BUILT_IN)
_fingerprints: dict[str, str] = {}


def register_model(name: str) -> Callable[[_Class], _Class]:
    """A decorator that names an NNX module, which maps a batch of images to logits.

    It is built as `Module(config.model, image_shape, classes, rngs=rngs)`.
    """
    if name in _BUILT_IN:
        raise ConfigError(f"'{name}' is a built-in model. Register yours under another name.")

    def register(architecture: _Class) -> _Class:
        _registered[name] = architecture
        linecache.checkcache()
        source = "".join(linecache.getlines(sys._getframe(1).f_code.co_filename))
        _fingerprints[name] = hashlib.sha256(source.encode()).hexdigest()[:16]
        return architecture

    return register


def find_architecture(name: str) -> Architecture:
    if name not in _registered:
        raise ConfigError(
            f"There is no model '{name}'.{suggestion(name, _registered)} The models are"
            f" {', '.join(_registered)}. For your own, load the config file that registers it."
        )
    return _registered[name]


def is_built_in(name: str) -> bool:
    """Whether a model is the package's own, and not one given to `register_model`."""
    return name in _BUILT_IN


def code_fingerprints(name: str) -> dict[str, str | None]:
    """Hashes of a user's model, for results.json. They are None for a built-in model.

    `code` is of the file that registered it, as it was then. `network_code` is of the classes and
    functions that it is made of, wherever those are defined.
    """
    architecture = find_architecture(name)
    network = None if is_built_in(name) else source_fingerprint(architecture)
    return {"code": _fingerprints.get(name), "network_code": network}
