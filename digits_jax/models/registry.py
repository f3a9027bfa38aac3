"""The architectures that `config.model.name` can name."""

from collections.abc import Callable

from flax import nnx

from digits_jax.config.registry import MODELS
from digits_jax.models.cnn import CNN
from digits_jax.models.convnet import ConvNet
from digits_jax.models.knn import KNN
from digits_jax.models.mlp import MLP
from digits_jax.models.reader import ConvReader

# A class that is built as `Architecture(config.model, image_shape, classes, rngs=rngs)`.
Architecture = Callable[..., nnx.Module]

_BUILT_IN: dict[str, Architecture] = {
    "mlp": MLP,
    "cnn": CNN,
    "convnet": ConvNet,
    "reader": ConvReader,
    "knn": KNN,
}


def find_architecture(name: str) -> Architecture:
    """Find a built-in architecture, or one that was given to `register_model`.

    Args:
        name: The value of `config.model.name`.

    Returns:
        The architecture's class.

    Raises:
        ConfigError: No architecture has that name.
    """
    return MODELS.find(name, _BUILT_IN)
