"""Digit recognition in JAX: recipes, a tuned training path and exact nearest neighbours."""

from digits_jax.config import default_config
from digits_jax.errors import DigitsError
from digits_jax.experiment import Run, train
from digits_jax.models.registry import register_model
from digits_jax.recipes import load_config
from digits_jax.runtime import configure
from digits_jax.scoring import evaluate
from digits_jax.storage.model_file import load
from digits_jax.training.predictor import Predictor

__all__ = [
    "DigitsError",
    "Predictor",
    "Run",
    "configure",
    "default_config",
    "evaluate",
    "load",
    "load_config",
    "register_model",
    "train",
]
