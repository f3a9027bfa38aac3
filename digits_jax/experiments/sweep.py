"""A sweep: trying many configs on validation data, and testing only the best."""

import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, replace_fields
from digits_jax.config.overrides import apply_overrides, look_up
from digits_jax.config.task_fields import check_task
from digits_jax.config.unused_fields import refuse_unused
from digits_jax.data.dataset import Dataset
from digits_jax.data.sources import ARRAYS
from digits_jax.errors import ConfigError, RunFolderError
from digits_jax.experiments.compare import rank_entries
from digits_jax.experiments.parent import load_run_data
from digits_jax.experiments.search_space import MAX_RUNS, Space, choose_trials
from digits_jax.experiments.trials import describe_data_settings, run_trials, score_on_test
from digits_jax.report.comparison import Comparison, Entry
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.runtime.setup import split_cpu
from digits_jax.storage import run_folder
from digits_jax.storage.file_names import CONFIG
from digits_jax.storage.files import read_json, save_json
from digits_jax.storage.same_run import check_as_recorded, comparable_fields

_PLAN = "sweep.json"
_VALIDATION_FRACTION = 0.1


class Sweep(NamedTuple):
    """A finished sweep.

    Attributes:
        workdir: The sweep's folder.
        trials: Every config that was tried, ranked on validation data.
        winners: The best config on test data. There is one for each validation split.
    """

    workdir: Path
    trials: Comparison
    winners: Comparison


def sweep(
    config: ConfigDict,
    space: Space,
    workdir: str | Path | None = None,
    progress: Progress = no_progress,
    *,
    seeds: int = 1,
    trials: int | None = None,
    data: Any = None,
) -> Sweep:
    """Search for the best values of some config fields.

    Each trial is an ordinary run under `workdir`, so the same call continues a sweep that stopped.
    Without a validation split, a tenth of the training split becomes one.

    Args:
        config: The config that every trial starts from.
        space: For each dotted field to vary, a list of values or a `Range`.
        workdir: The sweep's folder. By default it is a new one under `runs`.
        progress: Is called with a job's name, the amount done and the total.
        seeds: How many seeds each trial is run with.
        trials: How many combinations to draw at random. By default all are tried.
        data: Data that stands in for `config.data.source`, as for `train`.

    Returns:
        The sweep's folder, its trials and its winners.
    """
    split_cpu()
    if data is not None:
        config = replace_fields(config, {"data.source": ARRAYS})
    if not config.data.validation_fraction:
        config = replace_fields(config, {"data.validation_fraction": _VALIDATION_FRACTION})
    configs = _make_trial_configs(config, space, trials, seeds)
    plan = comparable_fields(flatten(config)) | {"the list of trials": [*configs], "seeds": seeds}
    config_by_data = {describe_data_settings(trial): trial for trial in configs.values()}

    @lru_cache(maxsize=1)  # Trials on the same data run one after another, so it is loaded once.
    def load_once(data_settings: str) -> Dataset:
        return load_run_data(config_by_data[data_settings], progress, data)

    def dataset_of(trial: ConfigDict) -> Dataset:
        return load_once(describe_data_settings(trial))

    with run_folder.lock(workdir, "sweep") as folder:
        _check_same_plan(folder, plan)
        # The data is loaded before anything is written, so a mistake in it leaves the folder free.
        dataset_of(next(iter(configs.values())))
        save_json(folder / _PLAN, plan)
        runs = run_trials(list(configs.values()), seeds, folder, dataset_of, progress)
        comparison = rank_entries(map(Entry, configs, runs))

        winners = []
        for ranking in comparison.rankings:
            best = ranking.entries[0]
            if best.all_finished:
                winner = configs[best.name]
                dataset = dataset_of(winner)
                tested = [score_on_test(run, winner, dataset, progress) for run in best.runs]
                winners.append(Entry(best.name, tested))
    return Sweep(folder, comparison, rank_entries(winners))


def _make_trial_configs(
    config: ConfigDict, space: Space, trials: int | None, seeds: int
) -> dict[str, ConfigDict]:
    """Make each trial's config, under a name such as `2: dropout=0.5`."""
    combinations = choose_trials(space, trials, flatten(config))
    runs = seeds * len(combinations)
    if not 0 < runs <= MAX_RUNS:
        raise ConfigError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {runs:,}.")
    configs = {}
    for number, combination in enumerate(combinations, 1):
        trial = apply_overrides(copy.deepcopy(config), combination)
        check_task(trial)
        fields = flatten(trial)
        values = [f"{key.rpartition('.')[2]}={look_up(fields, key)}" for key in combination]
        configs[f"{number}: {' '.join(values) or 'as given'}"] = trial
    refuse_unused(*configs.values())
    return configs


def _check_same_plan(folder: Path, plan: dict[str, Any]) -> None:
    """Check that a folder is free, or holds an earlier attempt at the same sweep."""
    if (folder / CONFIG).exists():
        raise RunFolderError(f"{folder} already holds a run. Choose another --workdir.")
    if (folder / _PLAN).exists():
        # A field that the saved plan lacks is left to each trial's own check of its config.
        check_as_recorded(folder, read_json(folder / _PLAN), plan)
