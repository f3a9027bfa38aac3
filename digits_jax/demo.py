"""Five kinds of model on the bundled MNIST, each a recipe that takes seconds."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from digits_jax.experiment import train
from digits_jax.progress import Progress
from digits_jax.recipes import load_config

CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "KNN": ("mnist_knn", {}),
    "MLP": ("svhn_mlp", {"train.epochs": 20}),
    "MLP with BatchNorm": ("svhn_bn", {"train.epochs": 20}),
    "CNN": ("mnist_deep_cnn", {}),
    "ConvNet with Muon": ("mnist_fast", {}),
}

logger = logging.getLogger(__name__)


def run_demo(progress: Progress) -> dict[str, dict[str, Any]]:
    """Each contender's results, on the official split. No run folder is kept."""
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, (recipe, overrides) in CONTENDERS.items():
            logger.info("%s: the recipe %s", name, recipe)
            config = load_config(recipe, {"data.source": "mnist", **overrides})
            results[name] = train(config, Path(scratch, recipe), progress).results
    return results
