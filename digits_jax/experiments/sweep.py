"""Choosing among configs on validation data."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, replaced
from digits_jax.config.fields import FIELDS
from digits_jax.config.recipes import overridden
from digits_jax.config.unused_fields import refuse_unused
from digits_jax.data.dataset import Dataset
from digits_jax.data.loading import load_dataset
from digits_jax.data.sources import ARRAYS
from digits_jax.errors import ConfigError, RunFolderError
from digits_jax.experiments.compare import Comparison, Entry, ranked
from digits_jax.experiments.search_space import MAX_RUNS, Space, points
from digits_jax.experiments.trials import run_trial, tested
from digits_jax.inference.predictor import read_digits
from digits_jax.runtime import interrupts
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.runtime.setup import uses_every_device
from digits_jax.runtime.threads import in_threads
from digits_jax.storage import run_folder
from digits_jax.storage.files import read_json, save_json
from digits_jax.storage.saved_run import SavedRun

PLAN = "sweep.json"
_VALIDATION = 0.1


class Sweep(NamedTuple):
    workdir: Path
    trials: Comparison  # On validation data.
    winners: Comparison  # On test. There is one for each validation split.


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
    """Try every combination in `space`, or `trials` random ones, each on `seeds` seeds.

    A trial is an ordinary run under `workdir`, so the same call continues a sweep that stopped.
    Without a validation split, a tenth of the training split becomes one. `data` is as for `train`.
    """
    if data is not None:
        config = replaced(config, {"data.source": ARRAYS})
    if not config.data.validation_fraction:
        config = replaced(config, {"data.validation_fraction": _VALIDATION})
    base = flatten(config)
    chosen = points(space, trials, base)
    if not 0 < seeds * len(chosen) <= MAX_RUNS:
        raise ConfigError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {seeds * len(chosen):,}.")
    configs = [overridden(copy.deepcopy(config), point) for point in chosen]
    refuse_unused(*configs)
    data_fields = {each.data.to_json(): each.data for each in configs}
    names = [_name(number, chosen[number], each) for number, each in enumerate(configs)]

    @lru_cache(maxsize=1)
    def load(fields: str) -> Dataset:
        return load_dataset(data_fields[fields], progress, data, read_digits)

    def dataset_of(config: ConfigDict) -> Dataset:
        return load(config.data.to_json())

    plan = run_folder.settings(base) | {"the list of trials": names, "seeds": seeds}
    with run_folder.held(workdir, "sweep") as folder:
        if (folder / run_folder.CONFIG).exists():
            raise RunFolderError(f"{folder} already holds a run. Choose another --workdir.")
        if (folder / PLAN).exists():
            # A field that was added since the plan was saved is left to each trial's own check.
            added = {name: plan[name] for name in FIELDS if name in plan}
            run_folder.require_same(folder, added | read_json(folder / PLAN), plan)
        dataset_of(configs[0])  # First, so that a mistake in the data leaves the folder free.
        save_json(folder / PLAN, plan)
        runs = _run_trials(configs, seeds, folder, dataset_of, progress)
        comparison, winners = ranked(map(Entry, names, runs)), []
        for best in (ranking.entries[0] for ranking in comparison.rankings):
            if best.whole:
                config = configs[names.index(best.name)]
                runs_on_test = [
                    tested(run, config, dataset_of(config), progress) for run in best.runs
                ]
                winners.append(Entry(best.name, runs_on_test))
    return Sweep(folder, comparison, ranked(winners))


def _name(number: int, point: dict[str, Any], config: ConfigDict) -> str:
    fields = flatten(config)
    values = " ".join(f"{name.rpartition('.')[2]}={fields[name]}" for name in point)
    return f"{number + 1}: {values or 'as given'}"


def _run_trials(
    configs: list[ConfigDict],
    seeds: int,
    folder: Path,
    dataset_of: Callable[[ConfigDict], Dataset],
    progress: Progress,
) -> list[list[SavedRun]]:
    # Trials on the same data run together, so that it is loaded once.
    sources = list(dict.fromkeys(each.data.to_json() for each in configs))
    order = sorted(range(len(configs)), key=lambda n: sources.index(configs[n].data.to_json()))
    runs: list[list[SavedRun]] = [[] for _ in configs]

    def attempt(job: tuple[int, int, Dataset]) -> tuple[int, SavedRun]:
        number, offset, dataset = job
        seed = configs[number].seed + offset
        place = folder / "trials" / f"{number + 1:03}-seed-{seed}"
        return number, run_trial(configs[number], seed, dataset, place)

    jobs = ((n, offset, dataset_of(configs[n])) for n, offset in product(order, range(seeds)))
    # An MLP's step can't fill a CPU, so two run side by side.
    small = jax.default_backend() == "cpu" and all(c.model.name == "mlp" for c in configs)
    paired = small and not uses_every_device()
    with interrupts.deferred() if paired else nullcontext():
        done = in_threads(attempt, jobs, 2) if paired else map(attempt, jobs)
        for count, (number, run) in enumerate(done, 1):
            runs[number].append(run)
            progress("trials", count, len(configs) * seeds)
    return runs
