"""Digit recognition in JAX: recipes, a tuned training path and exact nearest neighbours.

    run = digits_jax.train(digits_jax.load_config("mnist_fast"))
    digits_jax.load("handwriting").predict("photo.jpg")

Each public name is imported when it is first used. So importing the package is quick, and a
program that only predicts never imports the training code.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from digits_jax.errors import DigitsError

# Editors and type checkers don't run `__getattr__`, so they learn the names from these imports.
if TYPE_CHECKING:
    from digits_jax.config.config_dict import default_config as default_config
    from digits_jax.config.describe import describe_config as describe_config
    from digits_jax.config.registry import register_augmentation as register_augmentation
    from digits_jax.config.registry import register_loss as register_loss
    from digits_jax.config.registry import register_model as register_model
    from digits_jax.config.registry import register_optimizer as register_optimizer
    from digits_jax.experiments.compare import compare as compare
    from digits_jax.experiments.evaluate import evaluate as evaluate
    from digits_jax.experiments.finetune import finetune as finetune
    from digits_jax.experiments.load_config import load_config as load_config
    from digits_jax.experiments.search_space import Range as Range
    from digits_jax.experiments.sweep import sweep as sweep
    from digits_jax.experiments.train import Run as Run
    from digits_jax.experiments.train import train as train
    from digits_jax.inference.export import export as export
    from digits_jax.inference.predictor import Predictor as Predictor
    from digits_jax.inference.predictor import load as load
    from digits_jax.runtime.distributed import connect as connect
    from digits_jax.runtime.setup import configure as configure
    from digits_jax.training.optimizers import kernel_mask as kernel_mask

# Each public name, and the module that defines it.
_MODULES = {
    "Predictor": "inference.predictor",
    "Range": "experiments.search_space",
    "Run": "experiments.train",
    "compare": "experiments.compare",
    "configure": "runtime.setup",
    "connect": "runtime.distributed",
    "default_config": "config.config_dict",
    "describe_config": "config.describe",
    "evaluate": "experiments.evaluate",
    "export": "inference.export",
    "finetune": "experiments.finetune",
    "kernel_mask": "training.optimizers",
    "load": "inference.predictor",
    "load_config": "experiments.load_config",
    "register_augmentation": "config.registry",
    "register_loss": "config.registry",
    "register_model": "config.registry",
    "register_optimizer": "config.registry",
    "sweep": "experiments.sweep",
    "train": "experiments.train",
}

__all__ = ["DigitsError", *_MODULES]


def __getattr__(name: str) -> Any:
    """Import a public name. Python calls this for any attribute that the package lacks."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    """List the public names, for tab completion."""
    return __all__
