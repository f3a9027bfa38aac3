"""Reading a run's data again, for what an earlier format didn't save about it."""

import json
from contextlib import suppress
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.config import default_config
from digits_jax.data.dataset import Dataset
from digits_jax.data.sources import load_dataset
from digits_jax.errors import DataError
from digits_jax.storage import run_folder


def training_data(folder: Path) -> Dataset | None:
    """None if it is gone, or has changed."""
    with suppress(DataError, OSError, ValueError, KeyError):
        saved, results = (
            json.loads((folder / name).read_text(encoding="utf-8"))
            for name in (run_folder.CONFIG, run_folder.RESULTS)
        )
        dataset = load_dataset(ConfigDict({**default_config().data, **saved["data"]}))
        if dataset.train.fingerprint == results["fingerprints"]["train"]:
            return dataset
    return None
