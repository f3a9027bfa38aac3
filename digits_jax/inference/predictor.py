"""A trained model as its users see it: loading one, and reading files and arrays with it."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from numpy.typing import NDArray

from digits_jax.config.overrides import READING_FIELDS, make_data_config
from digits_jax.data.labels import is_number
from digits_jax.errors import ConfigError, DataError, RunFolderError, suggest_name
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.inference.inputs import InputReader, ModelInput
from digits_jax.inference.line_inputs import LineInputReader
from digits_jax.inference.line_readings import read_lines
from digits_jax.inference.readings import Reading, make_readings
from digits_jax.inference.transposed import check_orientation
from digits_jax.pictures.pixels import Pixels
from digits_jax.pictures.restyle import restyle
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.placement import evaluation_mesh
from digits_jax.runtime.progress import Progress, no_progress
from digits_jax.runtime.setup import split_cpu
from digits_jax.storage import model_file
from digits_jax.storage.file_names import MODEL
from digits_jax.tasks import TASKS

# The folder of each model that ships with the package, by the name that `load` takes.
BUNDLED = {name: Path(__file__).with_name("bundled") / name for name in ("handwriting", "street")}

Overrides = Mapping[str, Any] | None
# A picture or a table, with the probability of each class for each of its images.
Classified = tuple[ModelInput, NDArray[np.float32]]

# The fields that `overrides` may set. Labels aren't read, and pictures get the model's own size.
_FIELDS = [
    name for name in READING_FIELDS if name not in ("data.label_coding", "data.picture_size")
]
_READER_FIELDS = [name for name in _FIELDS if name != "data.pixel_order"]  # Lines are upright.

logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class Predictor(TrainedModel):
    """A trained model that reads files, folders, Pillow images, arrays, tables and lists of those.

    An array is one picture, or many images, which may be flat. They are read as the training data
    was. Those of the size trained on reach the model untouched, unless their background or
    contrast is unlike the training images'. A predictor can be pickled.

    A reader, which is a model of the sequence task, takes each picture or row as one cropped line.

    Attributes:
        module: The Flax module, in evaluation mode.
        folder: The folder of the model's run.
        form: The image style that arrays are brought to, which is that of the training images.
            Set it to None to predict on arrays of the training size exactly as they are.
    """

    folder: Path
    form: ImageStyle | None

    @classmethod
    def of(cls, model: TrainedModel, folder: Path) -> "Predictor":
        """Make a trained model able to read users' inputs.

        Args:
            model: The model.
            folder: The folder of its run.

        Returns:
            A predictor that shares the model's module.
        """
        return cls(**vars(model), folder=folder, form=model.training_images.style)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle what a model file holds, and nothing that belongs to this process."""
        return _unpickle, (*model_file.to_parts(self), self.folder), {"form": self.form}

    @property
    def mesh(self) -> Mesh:
        """This process's own devices, so that one process may predict without the others."""
        return evaluation_mesh(jax.local_devices())

    def read(
        self,
        inputs: Any,
        overrides: Overrides = None,
        progress: Progress = no_progress,
        *,
        guess: bool = False,
    ) -> list[Reading]:
        """Read digits, with their confidence and their places.

        Args:
            inputs: A file, a folder, a Pillow image, an array, a table, or a list of those.
            overrides: Fields of `config.data` that say how a table is stored, by dotted name.
            progress: Is called with a job's name, the amount done and the total.
            guess: Whether a classifier gives a label even to a blank row of a table.

        Returns:
            A reading for each picture, each page and each row. That of a file that can't be read
            has an `error`.
        """
        if self.spec.task == "sequence":
            data = make_data_config("the table", overrides or {}, _READER_FIELDS)
            lines = LineInputReader(self.spec.image_shape, data, progress, self.layout).read(inputs)
            return read_lines(self, lines, progress)
        return self._to_readings(self._classify(inputs, overrides, progress), guess)

    def predict(self, inputs: Any, overrides: Overrides = None) -> NDArray[np.int64 | np.str_]:
        """Give a label for each image. Even a blank one gets a label; use `read` to detect blanks.

        Args:
            inputs: A file, a folder, a Pillow image, an array, a table, or a list of those.
            overrides: Fields of `config.data` that say how a table is stored, by dotted name.

        Returns:
            Whole numbers if all the training labels were, and otherwise text. A picture may hold
            any number of digits, so with one among the inputs all the labels are text. A reader
            always gives text, which is empty where it read nothing.

        Raises:
            DataError: An input can't be read.
        """
        if self.spec.task == "sequence":
            readings = self.read(inputs, overrides)
            _raise_first_error(reading.error for reading in readings)
            return np.array([reading.prediction for reading in readings], np.str_)
        classified = self._classify_or_raise(inputs, overrides)
        if any(each.boxes_and_lines is not None for each, _ in classified):
            return np.array([reading.prediction for reading in self._to_readings(classified)])
        probabilities = np.concatenate([probabilities for _, probabilities in classified])
        kind = np.int64 if all(map(is_number, self.class_names)) else np.str_
        return np.array(self.class_names, kind)[probabilities.argmax(axis=1)]

    def predict_proba(self, inputs: Any, overrides: Overrides = None) -> NDArray[np.float32]:
        """Give the probability of each class.

        Args:
            inputs: A file, a folder, a Pillow image, an array, a table, or a list of those.
            overrides: Fields of `config.data` that say how a table is stored, by dotted name.

        Returns:
            A row for each image or picture, with a column for each of `class_names`. A picture
            with no digit, or with several, gets the same probability for every class.

        Raises:
            DataError: An input can't be read.
            ConfigError: The model is a reader.
        """
        if self.spec.task == "sequence":
            raise ConfigError(
                "This model reads whole strings, so it has no classes to give probabilities for."
                " Use `read`, whose results have the probability of each string as `confidence`."
            )
        classes = len(self.class_names)
        rows = []
        for each, probabilities in self._classify_or_raise(inputs, overrides):
            is_table = each.boxes_and_lines is None
            if is_table or len(probabilities) == 1:
                rows.append(probabilities)
                continue
            if len(probabilities) > 1:
                logger.warning("%s has several digits. Use `read`.", each.file or "A picture")
            rows.append(np.full((1, classes), 1 / classes, np.float32))
        return np.concatenate(rows)

    def find_style(self) -> ImageStyle:
        """Give the image style that pictures are brought to.

        Raises:
            RunFolderError: The model's file doesn't record one, and its training data is gone.
        """
        style = self.form or self.training_images.find_style()
        if style is None:
            raise RunFolderError(
                f"{self.folder} doesn't record what its training images look like, and its"
                f" training data is gone, so it reads only arrays of shape {self.spec.image_shape}."
                " Train it again for pictures."
            )
        return style

    def _classify(self, inputs: Any, overrides: Overrides, progress: Progress) -> list[Classified]:
        """Read the inputs, and send all their images through the model together."""
        data = make_data_config("the table", overrides or {}, _FIELDS)
        shape = self.spec.image_shape
        reader = InputReader(shape, data, progress, self.layout, self.form, self.find_style)
        model_inputs = reader.read(inputs)
        parts = [each.images for each in model_inputs]
        images: Any = parts[0] if len(parts) == 1 else np.concatenate(parts)
        probabilities = np.exp(self.log_probabilities(images))
        ends = np.cumsum([len(part) for part in parts])
        by_input = zip(model_inputs, np.split(probabilities, ends[:-1]), strict=True)
        return [check_orientation(self, each, own) for each, own in by_input]

    def _classify_or_raise(self, inputs: Any, overrides: Overrides) -> list[Classified]:
        """Do what `_classify` does, but raise the error of the first input that can't be read."""
        classified = self._classify(inputs, overrides, no_progress)
        _raise_first_error(each.error for each, _ in classified)
        return classified

    def _to_readings(self, classified: list[Classified], guess: bool = False) -> list[Reading]:
        """Give the readings of all the inputs, in order."""
        found: list[Reading] = []
        for each, probabilities in classified:
            found += make_readings(each, probabilities, self.class_names, guess)
        return found


def load(model: str | Path = "handwriting") -> Predictor:
    """Load a trained model. No code in its folder is run.

    Args:
        model: A finished run's folder, or a bundled model's name: `handwriting` or `street`.

    Returns:
        The model, ready to predict.

    Raises:
        RunFolderError: There is no such model, or its file can't be read.
    """
    split_cpu()
    folder = Path(model).expanduser()
    if not (folder / MODEL).is_file():
        if model not in BUNDLED:
            raise RunFolderError(
                f"{model} holds no finished run: there is no {MODEL} in it."
                f"{suggest_name(str(model), BUNDLED)} The bundled models are"
                f" {' and '.join(BUNDLED)}."
            )
        folder = BUNDLED[str(model)]
    return Predictor.of(model_file.load(folder), folder)


def read_digits(images: Pixels) -> NDArray[np.intp]:
    """Read images with the bundled model that suits them. This checks how a source is stored.

    Args:
        images: Images of one digit each, of any size.

    Returns:
        The digit in each.
    """
    model = _load_bundled("handwriting" if ImageStyle.measure(images).ink else "street")
    outputs = model.log_probabilities(restyle(images, model.find_style(), no_progress))
    return TASKS[model.spec.task].decode(outputs, model.class_names).labels


def _raise_first_error(errors: Iterable[str | None]) -> None:
    """Raise `DataError` for the first input that couldn't be read, if there is one."""
    for error in errors:
        if error:
            raise DataError(error)


@cache
def _load_bundled(name: str) -> Predictor:
    """Load a bundled model once, even if a folder here has its name."""
    return load(BUNDLED[name])


def _unpickle(description: dict[str, Any], arrays: dict[str, Any], folder: Path) -> Predictor:
    """Rebuild a pickled predictor."""
    split_cpu()
    return Predictor.of(model_file.from_parts(description, arrays, folder), folder)
