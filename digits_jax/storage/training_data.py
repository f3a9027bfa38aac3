"""Reading a run's data again, for what an earlier format didn't save about it."""

import json
from contextlib import suppress
from pathlib import Path

from digits_jax.config.config_dict import nest
from digits_jax.data.dataset import Dataset
from digits_jax.data.datasets import svhn
from digits_jax.data.loading import load_dataset
from digits_jax.data.sources import NAMED
from digits_jax.errors import DataError
from digits_jax.storage import run_folder
from digits_jax.storage.old_config import from_saved


def training_data(folder: Path) -> Dataset | None:
    """None if it is gone, or has changed."""
    with suppress(DataError, OSError, ValueError, KeyError):
        saved, results = (
            json.loads((folder / name).read_text(encoding="utf-8"))
            for name in (run_folder.CONFIG, run_folder.RESULTS)
        )
        data = nest(from_saved(saved)).data
        if data.source.startswith("svhn") and data.source in NAMED and not svhn.is_downloaded():
            return None  # This is no reason to start a large download.
        dataset = load_dataset(data)
        if dataset.train.fingerprint == results["fingerprints"]["train"]:
            return dataset
    return None
