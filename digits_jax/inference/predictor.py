"""A trained model as its users see it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from numpy.typing import NDArray

from digits_jax.config.recipes import READING_FIELDS, data_config
from digits_jax.data.labels import is_number
from digits_jax.errors import DataError, RunFolderError, suggestion
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.inference.inputs import InputReader, ModelInput
from digits_jax.inference.readings import Reading, readings
from digits_jax.pictures.pixels import Pixels, transposed
from digits_jax.pictures.restyle import restyle
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.placement import evaluation_mesh
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.storage import model_file, run_folder
from digits_jax.storage.training_data import training_data

BUNDLED = {name: Path(__file__).with_name("bundled") / name for name in ("handwriting", "street")}

Overrides = Mapping[str, Any] | None
Scored = tuple[ModelInput, NDArray[np.float32]]  # With the probabilities of its images' classes.

# Labels are not read, and pictures are always decoded at the model's size.
_FIELDS = [
    name for name in READING_FIELDS if name not in ("data.label_coding", "data.picture_size")
]
# A table is tried transposed if it has enough rows and the model's mean confidence is below _SURE.
_FEWEST_TRIED, _MOST_TRIED = 32, 128
_SURE, _FAIRLY_SURE = 0.93, 0.75
# It is far surer if its confidence rises by so much, or if its doubt falls to such a share.
_RISE, _DOUBT_LEFT = 0.15, 1 / 3

logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class Predictor(TrainedModel):
    """Each method takes a file, a folder, a Pillow image, an array, a table, or a list of those.

    An array is one picture, or many images, which may be flat. They are read as the training data
    was. Those of the size trained on reach the model untouched, unless their background or
    contrast is unlike the training images'.

    Each method's `overrides` sets the fields of `config.data` that settle what a table leaves in
    doubt. `module` is the Flax module, in evaluation mode. A predictor can be pickled.
    """

    folder: Path

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a model file does, and nothing that belongs to this process."""
        return _unpickled, (*model_file.to_parts(self), self.folder)

    @property
    def form(self) -> ImageStyle | None:
        return self.style

    @form.setter
    def form(self, style: ImageStyle | None) -> None:
        self.style = style

    @property
    def mesh(self) -> Mesh:
        """Its own process's devices, so that one process may predict without the others."""
        return evaluation_mesh(jax.local_devices())

    def read(
        self,
        inputs: Any,
        overrides: Overrides = None,
        progress: Progress = no_progress,
        *,
        guess: bool = False,
    ) -> list[Reading]:
        """A reading for each picture and each row. A file that can't be read has an `error`.

        Each page of a file is a picture. With `guess`, even a blank row gets a label.
        """
        scored = self._scored(inputs, overrides, progress)
        return [each for pair in scored for each in readings(*pair, self.class_names, guess)]

    def predict(self, inputs: Any, overrides: Overrides = None) -> NDArray[np.int64 | np.str_]:
        """A label for each image: a whole number if all the training data's were, and else text.

        A picture may hold any number of digits, so with one among the inputs all are text.
        """
        scored = self._readable(inputs, overrides)
        if any(subject.places is not None for subject, _ in scored):
            found = (each for pair in scored for each in readings(*pair, self.class_names))
            return np.array([reading.prediction for reading in found])
        kind = np.int64 if all(map(is_number, self.class_names)) else np.str_
        best = np.concatenate([probabilities.argmax(1) for _, probabilities in scored])
        return np.array(self.class_names, kind)[best]

    def predict_proba(self, inputs: Any, overrides: Overrides = None) -> NDArray[np.float32]:
        """A row for each image or picture, in the order of `class_names`.

        A picture with no digit, or with several, gets the same probability for every class.
        """
        rows, classes = [], len(self.class_names)
        for subject, probabilities in self._readable(inputs, overrides):
            if subject.places is None or len(probabilities) == 1:
                rows.append(probabilities)
                continue
            if len(probabilities):
                logger.warning("%s has several digits. Use `read`.", subject.file or "A picture")
            rows.append(np.full((1, classes), 1 / classes, np.float32))
        return np.concatenate(rows)

    def find_style(self) -> ImageStyle:
        """A run from before format 3 saved none, so its training images are measured again."""
        if self.style:
            return self.style
        if (dataset := training_data(self.folder)) is None:
            raise RunFolderError(
                f"{self.folder} is from before 0.3.0, and its training data is gone, so it reads"
                f" only arrays of shape {self.spec.image_shape}. Train it again for pictures."
            )
        assert dataset.style
        return dataset.style

    def _readable(self, inputs: Any, overrides: Overrides) -> list[Scored]:
        scored = self._scored(inputs, overrides, no_progress)
        if errors := [subject.error for subject, _ in scored if subject.error]:
            raise DataError(errors[0])
        return scored

    def _scored(self, inputs: Any, overrides: Overrides, progress: Progress) -> list[Scored]:
        """All the inputs' images go through the model together."""
        data, shape = data_config("the table", overrides or {}, _FIELDS), self.spec.image_shape
        reader = InputReader(shape, self.layout, self.style, self.find_style, data, progress)
        subjects = reader.subjects(inputs)
        parts = [subject.images for subject in subjects]
        images: Any = parts[0] if len(parts) == 1 else np.concatenate(parts)
        probabilities = np.exp(self.log_probabilities(images))
        ends = np.cumsum([len(subject.images) for subject in subjects])
        return list(map(self._upright, subjects, np.split(probabilities, ends[:-1])))

    def _upright(self, subject: ModelInput, probabilities: NDArray[np.float32]) -> Scored:
        """Turn or refuse a table that the model is far surer of once its images are transposed."""
        count, height, width, _ = subject.images.shape
        if not subject.if_transposed or count < _FEWEST_TRIED or height != width:
            return subject, probabilities
        rows = slice(None, None, -(-count // _MOST_TRIED))
        if (as_given := probabilities[rows].max(1).mean()) >= _SURE:
            return subject, probabilities
        turned = np.exp(self.log_probabilities(transposed(subject.images[rows])).max(1)).mean()
        far_surer = turned > as_given + _RISE or 1 - turned < _DOUBT_LEFT * (1 - as_given)
        if not far_surer or turned < _FAIRLY_SURE:
            return subject, probabilities
        if subject.if_transposed == "turn":
            images = transposed(subject.images)
            return subject._replace(images=images), np.exp(self.log_probabilities(images))
        error = (
            f"{subject.file or 'The array'}: it seems that the images are transposed (stored column"
            f" by column). The model is {turned:.0%} sure of them so, and otherwise {as_given:.0%}."
            " If they are, add --config.data.pixel_order=columns\nTo read them as they are, add"
            ' --config.data.pixel_order=rows\nIn Python, pass {"data.pixel_order": ...} after them.'
        )
        if not subject.file:
            raise DataError(error)
        return ModelInput(subject.file, subject.images[:0], [], error), probabilities[:0]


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


def read_digits(images: Pixels) -> NDArray[np.intp]:
    """The digit that each image shows, as read by the bundled model for its kind of image."""
    model = _bundled("handwriting" if ImageStyle.of(images).ink else "street")
    return model.log_probabilities(restyle(images, model.find_style(), no_progress)).argmax(1)


@cache
def _bundled(name: str) -> Predictor:
    return load(BUNDLED[name])


def _unpickled(description: dict[str, Any], arrays: dict[str, Any], folder: Path) -> Predictor:
    return Predictor(**vars(model_file.from_parts(description, arrays, folder)), folder=folder)
