"""A trained model as its users see it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from numpy.typing import NDArray

from digits_jax.data.form import Form
from digits_jax.data.inputs import Reader, Subject
from digits_jax.data.labels import is_number
from digits_jax.errors import DataError, RunFolderError, suggestion
from digits_jax.inference.readings import Reading, readings
from digits_jax.progress import Progress, no_progress
from digits_jax.recipes import data_config
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.training_data import training_data
from digits_jax.training.fitted import Fitted
from digits_jax.training.placement import evaluation_mesh

BUNDLED = {name: Path(__file__).with_name("bundled") / name for name in ("handwriting", "street")}

logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class Predictor(Fitted):
    """Each method takes a file, a folder, a Pillow image, an array, a table, or a list of those.

    An array is one picture, or many images. Those of the size trained on may be flat, run from 0
    to 255 or 0 to 1 (or as the run's `data.value_range` says), and reach the model untouched unless
    they are inverted.
    """

    folder: Path

    @property
    def mesh(self) -> Mesh:
        """Its own process's devices, so that one process may predict without the others."""
        return evaluation_mesh(jax.local_devices())

    def read(
        self,
        inputs: Any,
        overrides: Mapping[str, Any] | None = None,
        progress: Progress = no_progress,
        *,
        guess: bool = False,
    ) -> list[Reading]:
        """A reading for each picture and each row. A file that can't be read has an `error`.

        `overrides` sets the fields of `config.data` that settle what a table leaves in doubt.
        With `guess`, even a blank row gets a label.
        """
        scored = self._scored(self._subjects(inputs, overrides or {}, progress))
        return [each for pair in scored for each in readings(*pair, self.class_names, guess)]

    def predict(self, inputs: Any) -> NDArray[np.int64 | np.str_]:
        """A label for each image: a whole number if all the training data's were, and else text.

        A picture may hold any number of digits, so with one among the inputs all are text.
        """
        scored = self._scored(self._readable(inputs))
        if any(subject.places is not None for subject, _ in scored):
            found = (each for pair in scored for each in readings(*pair, self.class_names))
            return np.array([reading.prediction for reading in found])
        kind = np.int64 if all(map(is_number, self.class_names)) else np.str_
        best = np.concatenate([probabilities.argmax(1) for _, probabilities in scored])
        return np.array(self.class_names, kind)[best]

    def predict_proba(self, inputs: Any) -> NDArray[np.float32]:
        """A row for each image or picture, in the order of `class_names`.

        A picture with no digit, or with several, gets the same probability for every class.
        """
        rows, classes = [], len(self.class_names)
        for subject, probabilities in self._scored(self._readable(inputs)):
            if subject.places is None or len(probabilities) == 1:
                rows.append(probabilities)
                continue
            if len(probabilities):
                logger.warning("%s has several digits. Use `read`.", subject.file or "A picture")
            rows.append(np.full((1, classes), 1 / classes, np.float32))
        return np.concatenate(rows)

    def find_form(self) -> Form:
        """A run from before format 3 saved none, so its training images are measured again."""
        if self.form:
            return self.form
        if (dataset := training_data(self.folder)) is None:
            raise RunFolderError(
                f"{self.folder} is from before 0.3.0, and its training data is gone, so it reads"
                f" only arrays of shape {self.blueprint.image_shape}. Train it again for pictures."
            )
        return Form.of(dataset.train.images)

    def _subjects(
        self, inputs: Any, overrides: Mapping[str, Any], progress: Progress
    ) -> list[Subject]:
        fields = {"data.value_range": self.blueprint.value_range, **overrides}
        data, shape = data_config("the table", fields), self.blueprint.image_shape
        return Reader(shape, self.form, self.find_form, data, progress).subjects(inputs)

    def _readable(self, inputs: Any) -> list[Subject]:
        subjects = self._subjects(inputs, {}, no_progress)
        if errors := [subject.error for subject in subjects if subject.error]:
            raise DataError(errors[0])
        return subjects

    def _scored(self, subjects: list[Subject]) -> list[tuple[Subject, NDArray[np.float32]]]:
        """All their images go through the model together."""
        parts = [subject.images for subject in subjects]
        images: Any = parts[0] if len(parts) == 1 else np.concatenate(parts)
        probabilities = np.exp(self.log_probabilities(images))
        ends = np.cumsum([len(subject.images) for subject in subjects])
        return list(zip(subjects, np.split(probabilities, ends[:-1]), strict=True))


def load(model: str | Path = "handwriting") -> Predictor:
    """A finished run's model, or a bundled one by its name. No code in a folder is run."""
    folder = Path(model).expanduser()
    if not (folder / run_folder.MODEL).is_file():
        if model not in BUNDLED:
            raise RunFolderError(
                f"{model} holds no finished run: there is no {run_folder.MODEL} in it."
                f"{suggestion(str(model), BUNDLED)} The bundled models are {' and '.join(BUNDLED)}."
            )
        folder = BUNDLED[str(model)]
    return Predictor(**vars(model_file.load(folder)), folder=folder)
