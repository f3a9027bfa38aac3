"""One experiment in its folder: fit, evaluate, and write the results.

`train` makes one of these, and a sweep makes one for each trial.
"""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, nest
from digits_jax.data.dataset import Dataset
from digits_jax.errors import DivergedError, RunFolderError
from digits_jax.evaluation.examples import choose_examples
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.evaluation.training_images import SIGNATURES
from digits_jax.experiments.metadata import describe_origin
from digits_jax.experiments.parent import load_parent, measure_accuracy
from digits_jax.experiments.scoring import explain_nothing_learned, predict_split, score_outputs
from digits_jax.runtime import distributed
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.checkpoints import Checkpointer
from digits_jax.storage.file_names import CHECKPOINT, CONFIG, EXAMPLES, RESULTS
from digits_jax.storage.files import save_arrays, save_json
from digits_jax.storage.same_run import check_as_recorded
from digits_jax.storage.saved_run import SavedRun, read_fields
from digits_jax.storage.tensorboard import open_scalar_writer
from digits_jax.tasks import TASKS
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit import FitResult, fit
from digits_jax.training.length import adapt_to_small_data

_LOG_FORMATS = {"step": ",", "loss": ".4f", "seconds": ".2f"}

logger = logging.getLogger(__name__)


@dataclass
class Experiment:
    """One run: a config, its data, and the folder that it writes to, which must be locked.

    Attributes:
        config: The whole config.
        dataset: The data.
        folder: The run's folder.
        metadata: What `describe_run` gave. Its `split` names the split that is scored.
        clock: The clock of the run's phases.
    """

    config: ConfigDict
    dataset: Dataset
    folder: Path
    metadata: dict[str, Any]
    clock: Clock

    def run(self, progress: Progress) -> TrainedModel | None:
        """Train the model, or continue from the folder's checkpoint, and then finalize the run.

        Args:
            progress: Is told how far the training and the testing have got.

        Returns:
            The model, or None if it diverged. Either way, results.json says how the run ended.
        """
        with self.clock.phase("load"):
            # The model keeps a hash of each training image, so `evaluate` can leave those out.
            signatures = self.dataset.seen_signatures()
        origin = describe_origin(self.metadata)  # A checkpoint must be of this data and code.
        interval = self.config.run.checkpoint_seconds
        with Checkpointer(self.folder, origin, self.clock, interval) as checkpointer:
            write_to_tensorboard = open_scalar_writer(self.folder)

            def log(row: dict[str, Any]) -> None:
                run_folder.append_metrics(self.folder, row)
                write_to_tensorboard(row)
                logger.info(_format_row(row))

            callbacks = Callbacks(log, checkpointer.resume, checkpointer.save_if_due)
            parent = load_parent(self.config)
            try:
                fitted = fit(self.config, self.dataset, self.clock, callbacks, progress, parent)
            except DivergedError as error:
                self.record_failure("diverged", str(error))
                return None
            fitted.model.training_images.arrays[SIGNATURES] = signatures
            self.finalize(fitted, progress)
            return fitted.model

    def finalize(self, fitted: FitResult, progress: Progress) -> None:
        """Score a trained model, and write the model, the report and results.json.

        Args:
            fitted: The model, with any outputs that it has already given.
            progress: Is told how far the testing has got.
        """
        model = fitted.model
        split_name = self.metadata["split"]
        held_out = self.dataset.splits.get(split_name, self.dataset.train[:0])
        with self.clock.phase("evaluate"):
            outputs = fitted.outputs.get(split_name)
            if outputs is None:
                outputs = predict_split(model, held_out, progress)
            scores = score_outputs(model, outputs, held_out)
            reason = explain_nothing_learned(model, self.dataset, scores, len(held_out))
            parent = load_parent(self.config)
            if parent is not None:
                accuracy = measure_accuracy(parent, held_out, model.class_names)
                scores["parent"] = {"model": self.config.train.init_from, "accuracy": accuracy}

        model_file.save(model, self.folder)
        predicted, confidence = TASKS[self.config.task].decode(outputs, model.class_names)
        examples = choose_examples(self.dataset.train, held_out, predicted, confidence)
        save_arrays(self.folder / EXAMPLES, examples)
        if reason is None:
            self._write_results({"status": "finished", **scores})
        else:
            self._write_results({"status": "nothing_learned", "reason": reason, **scores})

    def record_failure(self, status: str, reason: str) -> None:
        """End a run that produced no model.

        Args:
            status: The `status` in results.json.
            reason: A message that says what went wrong.
        """
        self._write_results({"status": status, "reason": reason, "accuracy": None})

    def is_finished(self) -> bool:
        """Tell whether the folder already holds this experiment's results.

        Raises:
            RunFolderError: It holds a run of other data or code, or of another number of steps.
        """
        self._check_same_length()
        if not (self.folder / RESULTS).exists():
            return False
        recorded = describe_origin(SavedRun.open(self.folder).results)
        check_as_recorded(self.folder, recorded, describe_origin(self.metadata))
        return True

    def _check_same_length(self) -> None:
        """Check that the saved run and this one take the same steps on this amount of data.

        They can differ even if all their other fields agree, since the `train.small_data_` fields
        lengthen a run on few images.
        """
        examples = len(self.dataset.train)
        before = adapt_to_small_data(nest(read_fields(self.folder)), examples)
        now = adapt_to_small_data(self.config, examples)
        try:
            run_folder.check_same_config(self.folder, flatten(before), now)
        except RunFolderError as error:
            raise RunFolderError(
                f"{error} The cause is the train.small_data_ fields, which apply to these"
                f" {examples:,} images. To keep that run, use --config={self.folder / CONFIG}"
            ) from None

    def _write_results(self, outcome: dict[str, Any]) -> None:
        """Write the report and then results.json, and remove the checkpoint."""
        results = {**outcome, "seconds": self.clock.seconds(), **self.metadata}
        if self.config.run.report and distributed.is_leader():
            from digits_jax.report.page import write_report  # Matplotlib is slow to import.

            write_report(SavedRun(self.folder, results))
        save_json(self.folder / RESULTS, results)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)
        shutil.rmtree(self.folder / f"{CHECKPOINT}.partial", ignore_errors=True)


def _format_row(row: dict[str, Any]) -> str:
    """Write a row of the log as one line, without its lists and its held-out loss."""
    parts = []
    for name, value in row.items():
        if name.startswith("batch_") or name.endswith("_loss"):
            continue
        number_format = ".2%" if name.endswith("accuracy") else _LOG_FORMATS.get(name, ".4g")
        parts.append(f"{name.replace('_', ' ')} {value:{number_format}}")
    return "  ".join(parts)
