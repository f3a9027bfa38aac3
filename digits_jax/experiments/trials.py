"""One run of a sweep, and its test if it wins."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, nest
from digits_jax.data.dataset import Dataset
from digits_jax.errors import ConfigError
from digits_jax.experiments.compare import BEST
from digits_jax.experiments.results import conclude, provenance
from digits_jax.experiments.train import conduct, finished, rerun
from digits_jax.runtime import interrupts
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.files import writing
from digits_jax.storage.saved_run import SavedRun

logger = logging.getLogger(__name__)


def run_trial(config: ConfigDict, seed: int, dataset: Dataset, folder: Path) -> SavedRun:
    """It is scored on validation data, and never given the test split."""
    if interrupts.pending():
        raise KeyboardInterrupt
    if dataset.validation is None:
        raise ConfigError("A sweep chooses on validation data, and this config leaves none.")
    config = nest(flatten(config) | {"seed": seed, "run.report": False})
    dataset, clock = replace(dataset, test=None), Clock()
    with run_folder.claim(folder, config):
        about = provenance(config, dataset, rerun(config, folder)) | {"split": "validation"}
        if not finished(folder, config, about):
            try:
                conduct(config, dataset, about, folder, clock, no_progress)
            except ConfigError as error:  # Such as a network too deep for the images.
                logger.warning("%s: %s", folder, error)
                about |= {"status": "failed", "reason": str(error)}
                conclude(config, None, dataset, about, folder, clock, no_progress)
    return SavedRun.open(folder)


def tested(trial: SavedRun, config: ConfigDict, dataset: Dataset, progress: Progress) -> SavedRun:
    """A copy of a winning run, scored on test as if it had been run alone."""
    config, clock = nest(flatten(config) | {"seed": trial.fields["seed"]}), Clock()
    with run_folder.claim(trial.folder.parents[1] / BEST / trial.folder.name, config) as folder:
        about = provenance(config, dataset, rerun(config, folder))
        if not finished(folder, config, about):
            with writing(folder):
                shutil.copyfile(trial.folder / run_folder.METRICS, folder / run_folder.METRICS)
            clock.add(trial.results["seconds"])
            conclude(config, model_file.load(trial.folder), dataset, about, folder, clock, progress)
    return SavedRun.open(folder)
