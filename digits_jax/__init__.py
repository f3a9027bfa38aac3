"""Digit recognition in JAX: recipes, a tuned training path and exact nearest neighbours."""

from digits_jax.config.config_dict import default_config
from digits_jax.errors import DigitsError
from digits_jax.experiments.compare import compare
from digits_jax.experiments.evaluate import evaluate
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.search_space import Range
from digits_jax.experiments.sweep import sweep
from digits_jax.experiments.train import Run, train
from digits_jax.inference.export import export
from digits_jax.inference.predictor import Predictor, load
from digits_jax.models.registry import register_model
from digits_jax.runtime.distributed import connect
from digits_jax.runtime.setup import configure

__all__ = [
    "DigitsError",
    "Predictor",
    "Range",
    "Run",
    "compare",
    "configure",
    "connect",
    "default_config",
    "evaluate",
    "export",
    "load",
    "load_config",
    "register_model",
    "sweep",
    "train",
]
