"""A trained model: its Flax module, with all else that is needed to use it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from numpy.typing import NDArray

from digits_jax.data.layout import FileLayout
from digits_jax.evaluation.calibration import Calibration
from digits_jax.evaluation.eval_step import eval_step, map_batches
from digits_jax.evaluation.training_images import TrainingImages
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.pictures.pixels import Pixels
from digits_jax.pictures.text_lines import (
    FRAME_WIDTH,
    as_object_array,
    group_rows,
    measure_widths,
    pad_lines,
    round_up_widths,
)
from digits_jax.runtime.placement import evaluation_mesh

# A classifier's have a row for each image and a column for each class. A reader's are an array of
# objects, in which each line has its own array, with a row for each frame.
LogProbabilities = NDArray[Any]


@dataclass(eq=False, repr=False)
class TrainedModel:
    """What training produces, and what a model file holds.

    Attributes:
        spec: What the module was built from.
        module: The Flax module, in evaluation mode.
        training_images: What the model remembers of its training images.
        layout: How the training data was stored, so that more such data is read the same way.
        calibration: The correction that makes the model's confidence honest. It is None if there
            was no validation split to measure it on.
    """

    spec: ModelSpec
    module: Classifier
    training_images: TrainingImages = field(default_factory=TrainingImages)
    layout: FileLayout = field(default_factory=FileLayout)
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        # In training mode, calling the module would change BatchNorm's statistics.
        self.module.eval()

    @property
    def class_names(self) -> tuple[str, ...]:
        """The name of each class, in the order of the model's outputs."""
        return self.spec.class_names

    @property
    def mesh(self) -> Mesh:
        """The devices that share each batch. They may belong to several processes."""
        return evaluation_mesh(jax.devices())

    def log_probabilities(
        self,
        images: Pixels,
        on_progress: Callable[[int], None] = lambda done: None,
        *,
        shifted: bool = True,
    ) -> LogProbabilities:
        """Run the model on any number of images.

        Args:
            images: Pixels from 0 to 255, of the shape that the model was trained on. For a reader,
                they are lines of its height and channels.
            on_progress: Is called after each batch, with the number of images done so far.
            shifted: Whether `config.preprocess.test_shift` applies, if it is set.

        Returns:
            The calibrated log-probability of each class, for each image.
        """
        if self.spec.task == "sequence":
            return self.calibrate(self._run_on_lines(images, on_progress))
        # Without a shift, both values of `shifted` should use the same compiled program.
        shifted = shifted and self.module.test_shift > 0
        batches = [np.zeros((0, len(self.class_names)), np.float32)]  # There may be no images.
        done = 0
        for batch in map_batches(eval_step, self.module, self.mesh, images, shifted):
            batches.append(batch)
            done += len(batch)
            on_progress(done)
        return self.calibrate(np.concatenate(batches))

    def calibrate(self, log_probabilities: LogProbabilities) -> LogProbabilities:
        """Apply the model's calibration, if it has one.

        Args:
            log_probabilities: The module's own outputs.

        Returns:
            The corrected log-probabilities.
        """
        if not self.calibration or not len(log_probabilities):
            return log_probabilities
        if self.spec.task != "sequence":
            return self.calibration(log_probabilities)
        # Calibrating all the lines' frames at once is much faster than a line at a time.
        ends = np.cumsum([len(frames) for frames in log_probabilities])
        all_frames = self.calibration(np.concatenate(list(log_probabilities)))
        return as_object_array(np.split(all_frames, ends[:-1]))

    def _run_on_lines(self, lines: Any, on_progress: Callable[[int], None]) -> LogProbabilities:
        """Run a reader. Each line is padded by its own width alone, whatever the others are."""
        outputs = np.empty(len(lines), object)
        widths = measure_widths(lines)
        done = 0
        for padded_width, rows in group_rows(round_up_widths(widths)):
            padded = pad_lines(lines[rows], padded_width)
            batches = map_batches(eval_step, self.module, self.mesh, padded, False)
            for row, frames in zip(rows, chain.from_iterable(batches), strict=True):
                outputs[row] = frames[: widths[row] // FRAME_WIDTH]
            done += len(rows)
            on_progress(done)
        return outputs
