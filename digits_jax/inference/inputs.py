"""Turns whatever a user gives to `predict` into images that a classifier can take.

Every input ends up as one of two things:

- A *picture* is a photo or a scan of any size, which may show several digits. Each digit is cut out
  and becomes one image.
- A *table* already has one image in each row. It may be a data file, an array or a pandas table.
  A row is *flat* if the image's pixels are written out in one line.

The images are then *restyled*: they are brought to the model's *image style*, which is the size,
background and contrast of the images that it was trained on.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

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
from digits_jax.data.sources import read_like_training
from digits_jax.errors import DataError
from digits_jax.inference.jobs import Job, JobRunner, TableReader
from digits_jax.pictures.pixels import MAX_CHANNELS, Pixels, transpose_images
from digits_jax.pictures.restyle import Picture, crop_digits, restyle, restyle_pictures
from digits_jax.pictures.style import ImageStyle

_MIN_PICTURE_SIDE = 8  # An array with a shorter side than this is not taken for a picture.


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


@dataclass
class InputReader(JobRunner[ModelInput]):
    """Reads any kind of input for one classifier, and gives an item for each table or page.

    Attributes:
        layout: How the model's training data was stored. Tables are read in the same way.
        known_style: The image style that was saved with the model, or None if none was.
        find_style: A function that works out the image style if none was saved. It may be slow or
            fail, so it is called only if an input needs the style.
    """

    layout: FileLayout
    known_style: ImageStyle | None
    find_style: Callable[[], ImageStyle]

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

    def _is_separate_input(self, item: Any) -> bool:
        """Tell whether an item of a list is an input of its own, and not one row of a table."""
        is_row = isinstance(item, np.ndarray) and item.shape in self._single_image_shapes
        return super()._is_separate_input(item) and not is_row

    def _make_job_for_picture(self, picture: Picture) -> Job[ModelInput]:
        """Make the job for a picture that is not a file."""
        style = self._style
        return lambda: [self._read_picture(picture, style)]

    def _make_page_reader(self, file: str) -> Callable[[int], ModelInput]:
        """Make a function that cuts out the digits on one page of a picture file."""
        return partial(self._read_picture, file, self._style)

    def _make_job_for_array(self, array: NDArray[Any]) -> Job[ModelInput]:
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
            return self._make_job_for_picture(pixels[0])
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

    def _read_picture(self, picture: Picture, style: ImageStyle, page: int = 0) -> ModelInput:
        """Cut out the digits on one page of a picture."""
        digits = crop_digits(picture, style, page)
        images: NDArray[Any] = self._make_no_images()
        if digits:
            images = np.array([digit.image for digit in digits])
        boxes_and_lines = [(digit.box, digit.line) for digit in digits]
        file = picture if isinstance(picture, str) else None
        return ModelInput(file, images, boxes_and_lines)

    def _read_splits(self, read: TableReader, data: ConfigDict) -> dict[str, RawSplit]:
        """Read a table with the settings that the model's training data needed."""
        return read_like_training(read, data, self._training_format)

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
