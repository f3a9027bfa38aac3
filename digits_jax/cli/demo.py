"""`digits-jax demo`: train five kinds of model on the bundled MNIST, and compare them."""

import logging
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from digits_jax.cli import terminal
from digits_jax.cli.override_flags import Overrides
from digits_jax.experiments.compare import rank_entries
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.train import train
from digits_jax.report.comparison import Entry
from digits_jax.storage.saved_run import SavedRun

# Each model's name in the table, with its recipe and the overrides for that.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "KNN": ("mnist_knn", {}),
    "MLP": ("svhn_mlp", {"train.epochs": 20}),
    "MLP with BatchNorm": ("svhn_bn", {"train.epochs": 20}),
    "CNN": ("mnist_deep_cnn", {}),
    "ConvNet with Muon": ("mnist_fast", {}),
}

logger = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    """Add a note to this command's help. It has no flags.

    Args:
        parser: The command's parser.
    """
    parser.epilog = "Each takes seconds, on MNIST's official split. No run folder is kept."


def run(flags: Namespace, overrides: Overrides) -> None:
    """Train each model in a temporary folder, and show them in order of accuracy.

    Args:
        flags: Unused, since this command has no flags.
        overrides: Empty, since this command takes no config fields.
    """
    entries = []
    with tempfile.TemporaryDirectory() as folder, terminal.live_progress() as progress:
        for name, (recipe, fields) in MODELS.items():
            logger.info("%s: the recipe %s", name, recipe)
            config = load_config(recipe, {"data.source": "mnist", "run.report": False, **fields})
            finished = train(config, Path(folder, recipe), progress)
            entries.append(Entry(name, [SavedRun.open(finished)]))
        tables = rank_entries(entries).tables()
    terminal.show(*tables)
