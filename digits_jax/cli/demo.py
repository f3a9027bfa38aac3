"""Compare five kinds of model on the bundled MNIST."""

import logging
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from digits_jax.cli import terminal
from digits_jax.experiments.compare import Entry, ranked
from digits_jax.experiments.load_config import load_config
from digits_jax.experiments.train import train
from digits_jax.storage.saved_run import SavedRun

TAKES_FIELDS = False
CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "KNN": ("mnist_knn", {}),
    "MLP": ("svhn_mlp", {"train.epochs": 20}),
    "MLP with BatchNorm": ("svhn_bn", {"train.epochs": 20}),
    "CNN": ("mnist_deep_cnn", {}),
    "ConvNet with Muon": ("mnist_fast", {}),
}

logger = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "Each takes seconds, on the official split. No run folder is kept."


def run(flags: Namespace, overrides: dict[str, str]) -> None:
    entries = []
    with tempfile.TemporaryDirectory() as scratch, terminal.live_progress() as progress:
        for name, (recipe, fields) in CONTENDERS.items():
            logger.info("%s: the recipe %s", name, recipe)
            config = load_config(recipe, {"data.source": "mnist", "run.report": False, **fields})
            entries.append(
                Entry(name, [SavedRun.open(train(config, Path(scratch, recipe), progress))])
            )
        tables = ranked(entries).tables()
    terminal.show(*tables)
