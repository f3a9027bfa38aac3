"""Turns whatever a user gives to `predict` into images that a model can take.

Every input ends up as one of two things:

- A *picture* is a photo or a scan of any size, which may show several digits. Each digit is cut out
  and becomes one image.
- A *table* already has one image in each row. It may be a data file, an array or a pandas table.
  A row is *flat* if the image's pixels are written out in one line.

The images are then *restyled*: they are brought to the model's *image style*, which is the size,
background and contrast of the images that it was trained on.

The work has two stages. The first looks at the inputs and makes a *job* for each, which is a
function that will read it. The second runs the jobs in several threads.
"""

import logging
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.dataset import RawSplit
from digits_jax.data.flat_rows import holds_flat_images
from digits_jax.data.layout import FileLayout
from digits_jax.data.normalise import (
    TrainingFormat,
    assume_pixel_order,
    may_be_either_order,
    scale_images,
)
from digits_jax.data.ranges import scale_pixels
from digits_jax.data.readers import memory
from digits_jax.data.readers.file_formats import detect_format
from digits_jax.data.readers.listing import list_pictures
from digits_jax.data.readers.paths import read_path
from digits_jax.data.readers.unused import warn_unused
from digits_jax.data.sources import read_like_training
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.pictures import decoder
from digits_jax.pictures.pixels import MAX_CHANNELS, Pixels, transpose_images
from digits_jax.pictures.restyle import Picture, crop_digits, restyle, restyle_pictures
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.progress import Progress
from digits_jax.runtime.threads import map_in_threads

_MIN_PICTURE_SIDE = 8  # An array with a shorter side than this is not taken for a picture.

logger = logging.getLogger(__name__)


class ModelInput(NamedTuple):
    """The images that came from one table, or from one picture.

    Attributes:
        file: The path of the file, or None if the input did not come from a file.
        images: An image for each row of a table, or for each digit of a picture. The shape is
            (images, height, width, channels).
        boxes_and_lines: For a picture, each digit's box (left, top, right, bottom) and its line,
            counted from 0. It is None for a table.
        error: Why the file couldn't be read, or None if it could.
        page: The page, counted from 1, if the file has several pages. Otherwise it is None.
        action_if_transposed: What to do if a table's images prove to be transposed, which means
            stored column by column. It is "turn" to transpose them back, "ask" to stop and ask the
            user, or None if their order is not in doubt.
    """

    file: str | None
    images: Pixels
    boxes_and_lines: list[tuple[tuple[int, ...], int]] | None = None
    error: str | None = None
    page: int | None = None
    action_if_transposed: str | None = None


Job = Callable[[], list[ModelInput]]
TableReader = Callable[[ConfigDict], dict[str, RawSplit]]


@dataclass
class InputReader:
    """Reads any kind of input for one model.

    Attributes:
        shape: The (height, width, channels) of the model's images.
        layout: How the model's training data was stored. Tables are read in the same way.
        known_style: The image style that was saved with the model, or None if none was.
        find_style: A function that works out the image style if none was saved. It may be slow or
            fail, so it is called only if an input needs the style.
        data: The `config.data` section, with only the fields that the user set for these inputs.
        progress: A function that is told how much of the work is done.
    """

    shape: tuple[int, ...]
    layout: FileLayout
    known_style: ImageStyle | None
    find_style: Callable[[], ImageStyle]
    data: ConfigDict
    progress: Progress

    def read(self, inputs: Any) -> list[ModelInput]:
        """Read the inputs, and bring their images to the model's image style.

        Args:
            inputs: The path of a file or a folder, a Pillow image, an array, a pandas table, or a
                list of any of those.

        Returns:
            An item for each table, picture or page, in order. A file that can't be read gives an
            item with an `error`, so that the other files are not lost.

        Raises:
            DataError: An input that is not a file can't be read.
        """
        jobs = list(self._make_jobs(inputs))
        results = map_in_threads(lambda job: job(), jobs, os.cpu_count() or 1)
        model_inputs = []
        for num_done, result in enumerate(results, 1):
            model_inputs.extend(result)
            if len(jobs) > 1:
                self.progress("reading", num_done, len(jobs))
        return model_inputs

    @cached_property
    def _style(self) -> ImageStyle:
        """The model's image style. Jobs for pictures get it up front, so it is found only once."""
        return self.known_style or self.find_style()

    @cached_property
    def _training_format(self) -> TrainingFormat:
        """What is known about the model's training data, without calling `find_style`."""
        return TrainingFormat(self.known_style or ImageStyle(self.shape, None), self.layout)

    @cached_property
    def _single_image_shapes(self) -> set[tuple[int, ...]]:
        """The shapes that an array may have if it is one image of the model's size."""
        height, width, channels = self.shape
        shapes = {self.shape, (channels, height, width), (height * width * channels,)}
        if channels == 1:
            shapes.add((height, width))
        return shapes

    # The first stage: making a job for each input.

    def _make_jobs(self, inputs: Any) -> Iterator[Job]:
        """Yield the jobs for any kind of input."""
        if isinstance(inputs, str | os.PathLike):
            # Unlike `Path.expanduser`, this keeps the rest of the path as the user spelled it.
            yield from self._make_jobs_for_path(os.path.expanduser(inputs))  # noqa: PTH111
        elif isinstance(inputs, Image.Image):
            yield partial(self._read_picture, inputs, self._style)
        elif isinstance(inputs, list | tuple) and any(map(self._is_separate_input, inputs)):
            for item in inputs:
                yield from self._make_jobs(item)
        elif memory.is_data_frame(inputs):
            yield partial(self._read_table, None, partial(memory.read, inputs))
        else:
            yield self._make_job_for_array(np.asarray(inputs))

    def _is_separate_input(self, item: Any) -> bool:
        """Tell whether an item of a list is an input of its own, and not one row of a table."""
        if isinstance(item, np.ndarray):
            return item.ndim > 1 and item.shape not in self._single_image_shapes
        return isinstance(item, str | os.PathLike | Image.Image)

    def _make_jobs_for_path(self, name: str) -> Iterator[Job]:
        """Yield the job for a file, or a job for each picture in a folder."""
        path = Path(name)
        try:
            with explain_read_errors(name):
                if not path.exists():
                    raise ValueError("there is no such file or folder.")
                pictures = _find_pictures_in_folder(path) if path.is_dir() else None
        except DataError as error:
            failure = self._make_failure(name, str(error))
            yield lambda: [failure]
            return

        if pictures is None:
            yield self._make_job_for_file(name)
        else:
            for picture in pictures:
                yield from self._make_jobs_for_path(picture)

    def _make_job_for_file(self, file: str) -> Job:
        """Make the job for a data file or a picture file. It returns any error as its result."""
        path = Path(file)
        if detect_format(path):
            read = partial(self._read_table, file, partial(read_path, path))
        else:
            read = partial(self._read_pages, file, self._style)

        def read_or_fail() -> list[ModelInput]:
            """Read the file, or describe why it can't be read."""
            try:
                return read()
            except DataError as error:
                return [self._make_failure(file, str(error))]

        return read_or_fail

    def _make_job_for_array(self, array: NDArray[Any]) -> Job:
        """Decide from its shape whether an array is images, a table or a picture."""
        if array.shape == (0,):  # This is what an empty list becomes.
            array = array.reshape(0, *self.shape)
        if self._is_single_image(array):
            array = array[np.newaxis]

        if array.shape[1:] in self._single_image_shapes:
            return partial(self._prepare_rows, None, RawSplit(array, None))
        if self._is_flat_table(array):
            return partial(self._read_table, None, partial(memory.read, array))

        has_picture_axes = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= MAX_CHANNELS)
        if has_picture_axes and min(array.shape[:2]) >= _MIN_PICTURE_SIDE:
            batch_of_one = np.atleast_3d(array)[np.newaxis]
            pixels, _ = scale_pixels(batch_of_one, "The array", self.data.value_range)
            return partial(self._read_picture, pixels[0], self._style)
        if not has_picture_axes and array.ndim in (3, 4):  # These are images of another size.
            return partial(self._prepare_rows, None, RawSplit(array, None))
        raise DataError(
            f"This model reads pictures, and images of shape {self.shape}, not an array"
            f" {array.shape}. Give flat images of another size as (images, height, width)."
        )

    def _is_single_image(self, array: NDArray[Any]) -> bool:
        """Tell whether an array is one image of the model's size, or one flat image of any size."""
        if array.shape[1:] in self._single_image_shapes:
            return False
        if array.shape in self._single_image_shapes:
            return True
        return array.ndim == 1 and holds_flat_images(array[np.newaxis], self.data.image_shape)

    def _is_flat_table(self, array: NDArray[Any]) -> bool:
        """Tell whether each row of an array is a flat image, perhaps with a label."""
        if array.ndim != 2:
            return False
        fits_model_with_label = array.shape[1] == math.prod(self.shape) + 1
        return fits_model_with_label or holds_flat_images(array, self.data.image_shape)

    # The second stage: what the jobs do.

    def _read_pages(self, file: str, style: ImageStyle) -> list[ModelInput]:
        """Read each page of a picture file. A bad page doesn't stop the others from being read."""
        with explain_read_errors(file), decoder.open_picture(file) as image:
            pages = decoder.list_pages(image)
        if len(pages) == 1:
            return self._read_picture(file, style)
        model_inputs = []
        for number, page in enumerate(pages, 1):
            try:
                (model_input,) = self._read_picture(file, style, page)
            except DataError as error:
                model_input = self._make_failure(file, f"Page {number}: {error}")
            model_inputs.append(model_input._replace(page=number))
        return model_inputs

    def _read_picture(self, picture: Picture, style: ImageStyle, page: int = 0) -> list[ModelInput]:
        """Cut out the digits on one page of a picture."""
        digits = crop_digits(picture, style, page)
        images: NDArray[Any] = self._make_no_images()
        if digits:
            images = np.array([digit.image for digit in digits])
        boxes_and_lines = [(digit.box, digit.line) for digit in digits]
        file = picture if isinstance(picture, str) else None
        return [ModelInput(file, images, boxes_and_lines)]

    def _read_table(self, file: str | None, read: TableReader) -> list[ModelInput]:
        """Read a table with `read`. Of several splits, take the test split, or else the first."""
        data = ConfigDict({**self.data, "source": file or "The table"})
        splits = read_like_training(read, data, self._training_format)
        name = "test" if "test" in splits else next(iter(splits))
        if len(splits) > 1:
            logger.warning("%s has %s. Only %s is read.", file, " and ".join(splits), name)
        return self._prepare_rows(file, splits[name])

    def _prepare_rows(self, file: str | None, split: RawSplit) -> list[ModelInput]:
        """Bring a table's images to the model's range of values, pixel order and image style."""
        if len(split.images) == 0:
            return [ModelInput(file, self._make_no_images())]
        images, _ = scale_images(split, file or "The array", self.data, self._training_format)
        pixel_order = assume_pixel_order(split, self.data, self._training_format)
        if pixel_order == "columns":
            images = transpose_images(images)
        elif split.pictures:  # The table's cells are picture files, as in a Parquet file.
            images, _ = restyle_pictures(images, split.pictures, self._style, self.progress)
            return [ModelInput(file, images)]
        # A model that has no saved style takes images of its own shape as they are.
        if self.known_style or images.shape[1:] != self.shape:
            images = restyle(images, self._style, self.progress)
        action = self._choose_action_if_transposed(split, pixel_order)
        return [ModelInput(file, images, action_if_transposed=action)]

    def _choose_action_if_transposed(self, split: RawSplit, pixel_order: str) -> str | None:
        """Decide what to do if a table that was read in `pixel_order` proves to be transposed."""
        if self.data.pixel_order != "auto" or self.layout.pixel_order == "rows":
            return None  # The user has stated the order, either now or for the training data.
        if pixel_order == "columns" or may_be_either_order(split):
            return "turn"  # The order was only a guess, so it may be changed without asking.
        return "ask"

    def _make_failure(self, file: str, message: str) -> ModelInput:
        """Describe a file that couldn't be read as a picture with no digits and an error."""
        return ModelInput(file, self._make_no_images(), [], message)

    def _make_no_images(self) -> NDArray[np.uint8]:
        """Make an array of zero images, which can be joined to other arrays of the model's size."""
        return np.zeros((0, *self.shape), np.uint8)


def _find_pictures_in_folder(folder: Path) -> list[str]:
    """Return the paths of a folder's pictures, and warn about other files that may be data."""
    pictures, other_files = list_pictures(folder)
    warn_unused(folder, other_files)
    if not pictures:
        raise ValueError("it holds no pictures.")
    return [str(folder / picture) for picture in pictures]
