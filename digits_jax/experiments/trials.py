"""Running the trials of a sweep, and scoring its winner on test data."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import jax
from ml_collections import ConfigDict

from digits_jax.config.config_dict import replace_fields
from digits_jax.data.dataset import Dataset
from digits_jax.errors import ConfigError
from digits_jax.experiments.experiment import Experiment
from digits_jax.experiments.metadata import describe_run
from digits_jax.experiments.run_groups import BEST
from digits_jax.runtime import interrupts
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.runtime.setup import uses_every_device
from digits_jax.runtime.threads import map_in_threads
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.file_names import METRICS
from digits_jax.storage.files import explain_write_errors
from digits_jax.storage.saved_run import SavedRun
from digits_jax.training.fit import FitResult

# One run of a sweep: its trial's position in the list, its config with its seed, and its data.
Job = tuple[int, ConfigDict, Dataset]

logger = logging.getLogger(__name__)


def run_trials(
    configs: list[ConfigDict],
    seeds: int,
    folder: Path,
    dataset_of: Callable[[ConfigDict], Dataset],
    progress: Progress,
) -> list[list[SavedRun]]:
    """Run every trial with every seed, and score each on validation data.

    Args:
        configs: Each trial's config.
        seeds: How many seeds each is run with, counting up from its own.
        folder: The sweep's folder.
        dataset_of: A function that gives a config's data.
        progress: Is told how many runs are done.

    Returns:
        For each trial, its run with each seed.
    """

    def run_job(job: Job) -> tuple[int, SavedRun]:
        position, config, dataset = job
        trial_folder = folder / "trials" / f"{position + 1:03}-seed-{config.seed}"
        return position, run_trial(config, dataset, trial_folder)

    # An MLP's step can't keep a whole CPU busy, so two run side by side.
    only_mlps = all(config.model.name == "mlp" for config in configs)
    in_pairs = only_mlps and jax.default_backend() == "cpu" and not uses_every_device()
    jobs = _list_jobs(configs, seeds, dataset_of)
    runs: list[list[SavedRun]] = [[] for _ in configs]
    # Only the main thread hears Ctrl-C, so it holds the signal for the other threads to see.
    with interrupts.defer() if in_pairs else nullcontext():
        finished = map_in_threads(run_job, jobs, 2) if in_pairs else map(run_job, jobs)
        for done, (position, run) in enumerate(finished, 1):
            runs[position].append(run)
            progress("trials", done, len(configs) * seeds)
    return runs


def run_trial(config: ConfigDict, dataset: Dataset, folder: Path) -> SavedRun:
    """Run one trial with one seed. It is never given the test split.

    Args:
        config: The trial's config.
        dataset: Its data, which must have a validation split.
        folder: The folder for this run.

    Returns:
        The finished run. If it failed, its results say why.
    """
    if interrupts.is_pending():
        raise KeyboardInterrupt
    if dataset.validation is None:
        raise ConfigError("A sweep chooses on validation data, and this config leaves none.")
    clock = Clock()
    config = replace_fields(config, {"run.report": False})
    dataset = replace(dataset, test=None)
    with run_folder.claim(folder, config):
        metadata = describe_run(config, dataset, folder) | {"split": "validation"}
        experiment = Experiment(config, dataset, folder, metadata, clock)
        if not experiment.is_finished():
            try:
                experiment.run(no_progress)
            except ConfigError as error:  # For example, the network is too deep for the images.
                logger.warning("%s: %s", folder, error)
                experiment.record_failure("failed", str(error))
    return SavedRun.open(folder)


def score_on_test(
    trial: SavedRun, config: ConfigDict, dataset: Dataset, progress: Progress
) -> SavedRun:
    """Copy a winning run, and score the copy on test data as if it had been trained alone.

    Args:
        trial: One run of the winning trial.
        config: That trial's config.
        dataset: Its data, with the test split.
        progress: Is told how far the testing has got.

    Returns:
        The copy, which is in the sweep's `best` folder.
    """
    clock = Clock()
    config = replace_fields(config, {"seed": trial.fields["seed"]})
    sweep_folder = trial.folder.parents[1]
    with run_folder.claim(sweep_folder / BEST / trial.folder.name, config) as folder:
        metadata = describe_run(config, dataset, folder)
        experiment = Experiment(config, dataset, folder, metadata, clock)
        if not experiment.is_finished():
            with explain_write_errors(folder):
                shutil.copyfile(trial.folder / METRICS, folder / METRICS)
            clock.add(trial.results["seconds"])
            experiment.finalize(FitResult(model_file.load(trial.folder), outputs={}), progress)
    return SavedRun.open(folder)


def describe_data_settings(config: ConfigDict) -> str:
    """Write down all that decides a trial's data, so that trials with the same data can share it.

    Args:
        config: The trial's config.

    Returns:
        Text that is equal for such trials.
    """
    return f"{config.task} {config.train.init_from} {config.data.to_json()}"


def _list_jobs(
    configs: list[ConfigDict], seeds: int, dataset_of: Callable[[ConfigDict], Dataset]
) -> Iterator[Job]:
    """List the runs so that those on the same data are together, and it is loaded only once."""
    positions_by_data: dict[str, list[int]] = {}
    for position, config in enumerate(configs):
        positions_by_data.setdefault(describe_data_settings(config), []).append(position)
    for positions in positions_by_data.values():
        for position in positions:
            config = configs[position]
            for seed in range(config.seed, config.seed + seeds):
                yield position, replace_fields(config, {"seed": seed}), dataset_of(config)
