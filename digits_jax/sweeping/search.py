"""Running a sweep's trials on validation data, and its winner on test."""

import json
import logging
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from digits_jax import interrupts
from digits_jax.clock import Clock
from digits_jax.config import flatten, nest
from digits_jax.data.dataset import Dataset
from digits_jax.data.sources import ARRAYS, load_dataset
from digits_jax.errors import ConfigError, RunFolderError
from digits_jax.experiment import conduct, finished, rerun
from digits_jax.outcome import conclude, provenance
from digits_jax.progress import Progress, no_progress
from digits_jax.recipes import overridden
from digits_jax.report.comparison import BEST, Comparison, Entry, ranked
from digits_jax.runtime import uses_every_device
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.files import read_json, save_json, writing
from digits_jax.storage.saved_run import SavedRun
from digits_jax.sweeping.space import MAX_RUNS, Space, points
from digits_jax.threads import in_threads

PLAN = "sweep.json"
_VALIDATION = 0.1

logger = logging.getLogger(__name__)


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
    base = flatten(config) | ({} if data is None else {"data.source": ARRAYS})
    base["data.validation_fraction"] = base["data.validation_fraction"] or _VALIDATION
    chosen = points(space, trials, base)
    if not 0 < seeds * len(chosen) <= MAX_RUNS:
        raise ConfigError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {seeds * len(chosen):,}.")
    configs = [overridden(nest(base), point) for point in chosen]
    names = [_name(number, chosen[number], each) for number, each in enumerate(configs)]

    @lru_cache(maxsize=1)
    def load(fields: str) -> Dataset:
        return load_dataset(ConfigDict(json.loads(fields)), progress, data)

    def dataset_of(config: ConfigDict) -> Dataset:
        return load(config.data.to_json())

    with run_folder.held(workdir, "sweep") as folder:
        _require_plan(
            folder,
            run_folder.settings(base) | {"the trials": names, "seeds": seeds},
            dataset_of,
            configs,
        )
        runs = _run_trials(configs, seeds, folder, dataset_of, progress)
        comparison = ranked(Entry(name, each) for name, each in zip(names, runs, strict=True))
        best = [ranking.entries[0] for ranking in comparison.rankings if ranking.entries[0].whole]
        winners = [
            Entry(
                entry.name,
                [
                    _tested(run, configs[names.index(entry.name)], dataset_of, progress)
                    for run in entry.runs
                ],
            )
            for entry in best
        ]
    return Sweep(folder, comparison, ranked(winners))


def _name(number: int, point: dict[str, Any], config: ConfigDict) -> str:
    fields = flatten(config)
    return " ".join(
        [f"{number + 1}:", *(f"{n.rpartition('.')[2]}={fields[n]}" for n in point)]
    ).rstrip(":")


def _require_plan(
    folder: Path,
    plan: dict[str, Any],
    dataset_of: Callable[[ConfigDict], Dataset],
    configs: list[ConfigDict],
) -> None:
    if (folder / PLAN).exists():
        run_folder.require_same(folder, read_json(folder / PLAN), plan)
    elif (folder / run_folder.CONFIG).exists():
        raise RunFolderError(f"{folder} already holds a run. Choose another --workdir.")
    else:
        dataset_of(configs[0])  # A mistake in the data leaves the folder free.
        save_json(folder / PLAN, plan)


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
        config = nest(flatten(configs[number]) | {"seed": seed, "run.report": False})
        return number, _trial(config, dataset, folder / "trials" / f"{number + 1:03}-seed-{seed}")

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


def _trial(config: ConfigDict, dataset: Dataset, folder: Path) -> SavedRun:
    """The test split is withheld."""
    if interrupts.pending():
        raise KeyboardInterrupt
    if dataset.validation is None:
        raise ConfigError("A sweep chooses on validation data, and this config leaves none.")
    dataset = replace(dataset, test=None)
    with run_folder.claim(folder, config):
        about = provenance(config, dataset, rerun(config, folder)) | {"split": "validation"}
        if not finished(folder, about):
            try:
                conduct(config, dataset, about, folder, clock := Clock(), no_progress)
            except ConfigError as error:  # Such as a network too deep for the images.
                logger.warning("%s: %s", folder, error)
                about |= {"status": "failed", "reason": str(error)}
                conclude(config, None, dataset, about, folder, clock, no_progress)
    return SavedRun.open(folder)


def _tested(
    trial: SavedRun,
    config: ConfigDict,
    dataset_of: Callable[[ConfigDict], Dataset],
    progress: Progress,
) -> SavedRun:
    """A copy of a winning run, scored on test as if it had been run alone."""
    config, clock = nest(flatten(config) | {"seed": trial.fields["seed"]}), Clock()
    dataset = dataset_of(config)
    with run_folder.claim(trial.folder.parents[1] / BEST / trial.folder.name, config) as folder:
        if not finished(folder, about := provenance(config, dataset, rerun(config, folder))):
            with writing(folder):
                shutil.copyfile(trial.folder / run_folder.METRICS, folder / run_folder.METRICS)
            clock.add(trial.results["seconds"])
            conclude(config, model_file.load(trial.folder), dataset, about, folder, clock, progress)
    return SavedRun.open(folder)
