"""The one flow: config -> data -> fit -> evaluate -> run folder."""

import logging
import shlex
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import replaced, validate
from digits_jax.config.unused_fields import refuse_unused
from digits_jax.data.dataset import Dataset
from digits_jax.data.loading import load_dataset
from digits_jax.data.sources import ARRAYS
from digits_jax.errors import DivergedError, NothingLearnedError, RunFolderError
from digits_jax.experiments.results import NOTHING_LEARNED, conclude, origin, provenance
from digits_jax.inference.predictor import Predictor, load, read_digits
from digits_jax.models.registry import find_architecture
from digits_jax.runtime import distributed
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.profiling import traced
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.storage import run_folder
from digits_jax.storage.checkpoints import Checkpoints
from digits_jax.storage.mirror import claim_together
from digits_jax.storage.saved_run import SavedRun
from digits_jax.storage.tensorboard import scalars
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit import fit
from digits_jax.training.small_data import for_data_size

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    workdir: Path
    results: dict[str, Any]  # As in results.json.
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
    """Run one experiment into `workdir`, by default a new folder under `runs`, or continue it.

    `data` stands in for `config.data.source`: (images, labels), a table with a column of labels,
    or a dict of those under `train`, `validation` and `test`. The report shows `command`, and
    `profile` saves a JAX trace of the run's start.

    A run that diverges says so in its results.json, and raises `DivergedError`. One that ends no
    better than guessing is saved whole, says so too, and raises `NothingLearnedError`.
    """
    clock = Clock()
    validate(config)
    find_architecture(config.model.name)  # Before any download.
    refuse_unused(config)
    if data is not None:
        config = replaced(config, {"data.source": ARRAYS})
    with distributed.watching(), claim_together(workdir, config) as (folder, shown):
        with clock.phase("load"):
            dataset = load_dataset(config.data, progress, data, read_digits)
            about = provenance(config, dataset, command or rerun(config, shown))
        sizes = ", ".join(f"{count:,} {name}" for name, count in about["sizes"].items())
        logger.info("%s: %s", config.data.source, sizes)
        run_folder.require_same(shown, distributed.from_leader(origin(about)), origin(about))
        if finished(folder, config, about):
            logger.warning("%s is already finished, and nothing is trained.", shown)
            results, predictor = SavedRun.open(folder).results, None
        else:
            with traced(folder / "profile", progress) if profile else nullcontext(progress) as tell:
                results, predictor = conduct(config, dataset, about, folder, clock, tell)
        if results["status"] == "diverged":
            raise DivergedError(results["reason"])
        if results["status"] == NOTHING_LEARNED:
            raise NothingLearnedError(f"{results['reason']} The run is in {shown}")
        return Run(shown, results, predictor or load(folder))


def finished(folder: Path, config: ConfigDict, about: dict[str, Any]) -> bool:
    """Whether the run in `folder` has ended. It is an error if that is some other run."""
    lengthened = for_data_size(config, about["sizes"]["train"]) is not config
    if lengthened and run_folder.predates_small_data(folder):
        raise RunFolderError(
            f"{folder} holds a run from before 0.4.0, and this recipe now trains longer on so few"
            f" images. Choose another --workdir, or keep that run with"
            f" --config={folder / run_folder.CONFIG}"
        )
    if done := (folder / run_folder.RESULTS).exists():
        # A run from before format 4 has no hash of imported code to compare.
        before = {"network_code": about["network_code"]} | SavedRun.open(folder).results
        run_folder.require_same(folder, origin(before), origin(about))
    return done


def conduct(
    config: ConfigDict,
    dataset: Dataset,
    about: dict[str, Any],
    folder: Path,
    clock: Clock,
    progress: Progress,
) -> tuple[dict[str, Any], Predictor | None]:
    """Fit and conclude a run in the folder that it holds. One that diverges has no model."""
    with clock.phase("load"):
        seen = dataset.seen()
    checkpoints = Checkpoints(folder, origin(about), clock, config.run.checkpoint_seconds)
    write_scalars = scalars(folder)
    with checkpoints:

        def record(row: dict[str, Any]) -> None:
            run_folder.append_metrics(folder, row)
            write_scalars(row)
            _log(row)

        callbacks, predictor = Callbacks(record, checkpoints.resume, checkpoints.keep), None
        try:
            fitted = fit(config, dataset, clock, callbacks, progress).model
            fitted.seen = seen
            predictor = Predictor(**vars(fitted), folder=folder)
        except DivergedError as error:
            fitted, about = None, about | {"status": "diverged", "reason": str(error)}
        return conclude(config, fitted, dataset, about, folder, clock, progress), predictor


def rerun(config: ConfigDict, folder: Path) -> str:
    """The command that repeats a run from its saved config."""
    saved = str(folder / run_folder.CONFIG)
    if config.data.source == ARRAYS:
        return f"digits_jax.train(digits_jax.load_config({saved!r}), data=...)"
    return shlex.join(["digits-jax", "train", f"--config={saved}"])


def _log(row: dict[str, Any]) -> None:
    shown = {name.replace("_", " "): row[name] for name in row if not name.startswith("batch_")}
    formats = {"step": ",", "loss": ".4f", "seconds": ".2f"}
    logger.info(
        "  ".join(
            f"{name} {value:{'.2%' if name.endswith('accuracy') else formats.get(name, '.4g')}}"
            for name, value in shown.items()
            if not name.endswith(" loss")
        )
    )
