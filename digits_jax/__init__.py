"""Digit recognition in JAX: recipes, a tuned training path and exact nearest neighbours."""

from digits_jax.config import default_config
from digits_jax.distributed import connect
from digits_jax.errors import DigitsError
from digits_jax.experiment import Run, train
from digits_jax.inference.export import export
from digits_jax.inference.predictor import Predictor, load
from digits_jax.models.registry import register_model
from digits_jax.recipes import load_config
from digits_jax.report.comparison import compare
from digits_jax.runtime import configure
from digits_jax.scoring import evaluate
from digits_jax.sweeping.search import sweep
from digits_jax.sweeping.space import Range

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
