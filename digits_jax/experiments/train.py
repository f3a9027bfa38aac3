"""Training one model: from a config, to data, to an experiment in a run folder."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import replace_fields, validate
from digits_jax.config.task_fields import check_task
from digits_jax.config.unused_fields import refuse_unused
from digits_jax.data.dataset import Dataset
from digits_jax.data.sources import ARRAYS
from digits_jax.errors import DivergedError, NothingLearnedError
from digits_jax.experiments.experiment import Experiment
from digits_jax.experiments.metadata import describe_origin, describe_run
from digits_jax.experiments.parent import load_run_data
from digits_jax.inference.predictor import Predictor
from digits_jax.models.registry import find_architecture
from digits_jax.runtime import distributed
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.profiling import record_trace
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.runtime.setup import split_cpu
from digits_jax.storage import model_file
from digits_jax.storage.same_run import check_same
from digits_jax.storage.saved_run import SavedRun
from digits_jax.storage.shared_folder import claim_together

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run. It can be used wherever its folder can.

    Attributes:
        workdir: The run's folder.
        results: The content of its results.json.
        predictor: Its model.
    """

    workdir: Path
    results: dict[str, Any]
    predictor: Predictor

    def __fspath__(self) -> str:
        return str(self.workdir)


def train(
    config: ConfigDict,
    workdir: str | Path | None = None,
    progress: Progress = no_progress,
    *,
    data: Any = None,
    command: str | None = None,
    profile: bool = False,
) -> Run:
    """Train and score a model, or continue a run that was stopped.

    For example, `train(load_config("mnist_fast")).results["accuracy"]`.

    Args:
        config: What to train, as `load_config` or `default_config` gives it.
        workdir: The run's folder. By default it is a new one under `runs`.
        progress: Is called with a job's name, the amount done and the total.
        data: Data that stands in for `config.data.source`. It is (images, labels), a table with a
            column of labels, or a dict of those under `train`, `validation` and `test`.
        command: The command that the report says repeats this run.
        profile: Whether to save a JAX trace of the run's first steps.

    Returns:
        The run's folder, results and model.

    Raises:
        DivergedError: The training blew up. The run's results.json says so too.
        NothingLearnedError: The model is no better than guessing. The run is saved whole.
    """
    clock = Clock()
    check_config(config)
    if data is not None:
        config = replace_fields(config, {"data.source": ARRAYS})
    load_data = partial(load_run_data, config, progress, data)
    return train_on_dataset(config, load_data, workdir, progress, clock, command, profile=profile)


def check_config(config: ConfigDict) -> None:
    """Find any mistake in a run's config, before a download or other long work starts.

    Args:
        config: The whole config.

    Raises:
        ConfigError: A field is wrong, doesn't suit the task, or was changed to no effect.
    """
    validate(config)
    find_architecture(config.model.name)
    check_task(config)
    refuse_unused(config)


def train_on_dataset(
    config: ConfigDict,
    load_data: Callable[[], Dataset],
    workdir: str | Path | None,
    progress: Progress,
    clock: Clock,
    command: str | None,
    *,
    profile: bool = False,
) -> Run:
    """Do the work of `train`, for a config that has been checked.

    Args:
        config: The whole config.
        load_data: A function that gives the data. It is called once the folder is claimed.
        workdir: The run's folder, or None for a new one.
        progress: Is told how far each job has come.
        clock: The run's clock, which has already started.
        command: The command that the report says repeats this run.
        profile: Whether to save a JAX trace of the run's first steps.

    Returns:
        The run's folder, results and model.
    """
    split_cpu()
    with (
        distributed.detect_lost_process(),
        claim_together(workdir, config) as (folder, real_folder),
    ):
        with clock.phase("load"):
            dataset = load_data()
            metadata = describe_run(config, dataset, real_folder, command)
        sizes = ", ".join(f"{count:,} {name}" for name, count in metadata["sizes"].items())
        logger.info("%s: %s", config.data.source, sizes)
        # If there are several processes, all must have the same data and code.
        origin = describe_origin(metadata)
        check_same(real_folder, distributed.broadcast(origin), origin)

        experiment = Experiment(config, dataset, folder, metadata, clock)
        model = None
        if experiment.is_finished():
            logger.warning("%s is already finished, and nothing is trained.", real_folder)
        else:
            profiler = (
                record_trace(folder / "profile", progress) if profile else nullcontext(progress)
            )
            with profiler as run_progress:
                model = experiment.run(run_progress)

        results = SavedRun.open(folder).results
        if results["status"] == "diverged":
            raise DivergedError(results["reason"])
        if results["status"] == "nothing_learned":
            raise NothingLearnedError(f"{results['reason']} The run is in {real_folder}")
        predictor = Predictor.of(model or model_file.load(folder), folder)
        return Run(real_folder, results, predictor)
