"""Turns whatever a user gives to `predict` into lines that a reader can take.

Each picture, page or row of a table must show one cropped line of writing. It is scaled by the same
functions as the training images were, so `predict` and `evaluate` show a reader the same pixels.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.dataset import RawSplit
from digits_jax.data.layout import FileLayout
from digits_jax.data.lines import make_line, scale_arrays
from digits_jax.data.normalise import TrainingFormat
from digits_jax.data.ranges import BYTE_RANGE, scale_pixels
from digits_jax.data.readers.task import for_sequence_task
from digits_jax.data.sources import read_like_training
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.inference.jobs import Job, JobRunner, TableReader
from digits_jax.pictures import decoder
from digits_jax.pictures.line_decoder import Line, decode_line
from digits_jax.pictures.pixels import MAX_CHANNELS
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.threads import map_in_threads


class LineInput(NamedTuple):
    """The line that came from one picture, one page or one row of a table.

    Attributes:
        file: The path of the file, or None if the input did not come from a file.
        line: The line, with one channel or three. It is None if there is an error.
        size: The picture's own width and height, once it is upright.
        error: Why it couldn't be read, or None if it could.
        page: The page, counted from 1, if the file has several pages. Otherwise it is None.
        row: The row of the table, counted from 1. It is None for a picture.
    """

    file: str | None
    line: Line | None
    size: decoder.Size = (0, 0)
    error: str | None = None
    page: int | None = None
    row: int | None = None


@dataclass
class LineInputReader(JobRunner[LineInput]):
    """Reads any kind of input for one reader. It gives an item for each picture, page or row.

    Attributes:
        layout: How the reader's training data was stored. Tables and arrays are read in that way.
    """

    layout: FileLayout

    def __post_init__(self) -> None:
        value_range = self.data.value_range or self.layout.value_range
        self.data = ConfigDict({**self.data, "value_range": value_range})

    def _make_job_for_picture(self, picture: Image.Image) -> Job[LineInput]:
        """Make the job for a picture that the user opened with Pillow."""
        return lambda: [self._read_image(picture, "the picture")]

    def _make_job_for_array(self, array: NDArray[Any]) -> Job[LineInput]:
        """Decide from its shape whether an array is one picture or a table of many."""
        are_rows_flat = bool(self.data.image_shape)
        is_grey_picture = array.ndim == 2 and not are_rows_flat
        has_channels = array.ndim == 3 and array.shape[2] <= MAX_CHANNELS
        if (is_grey_picture or has_channels) and array.size > 0:
            return partial(self._read_array, array)
        if array.ndim == 0 or (array.ndim == 1 and array.size > 0 and array.dtype != object):
            raise DataError(
                "A reader takes one picture of shape (height, width) or (height, width, channels),"
                f" or a stack or a list of such pictures, not an array {array.shape}."
            )
        return partial(self._prepare_rows, None, RawSplit(array, None))

    def _make_page_reader(self, file: str) -> Callable[[int], LineInput]:
        """Make a function that makes a line of one page of a picture file."""

        def read_page(page: int) -> LineInput:
            with explain_read_errors(file), decoder.open_picture(file) as picture:
                picture.seek(page)
                size = decoder.read_upright_size(picture)
                return LineInput(file, decode_line(picture, self.shape[0]), size)

        return read_page

    def _read_splits(self, read: TableReader, data: ConfigDict) -> dict[str, RawSplit]:
        """Read a table, and leave any picture files in it undecoded."""
        trained = TrainingFormat(ImageStyle(self.shape, None), self.layout)
        return read_like_training(read, for_sequence_task(data), trained)

    def _prepare_rows(self, file: str | None, split: RawSplit) -> list[LineInput]:
        """Make a line of each row of a table. A bad row doesn't stop the others from being read."""
        if len(split.images) == 0:
            return []
        images = scale_arrays(split.images, self.data, file or "The array")

        def read_row(row: int) -> LineInput:
            try:
                item = self._read_image(images[row - 1], f"row {row} of {file or 'the array'}")
            except DataError as error:
                item = LineInput(file, None, error=str(error))
            return item._replace(file=file, row=row)

        items = []
        for item in map_in_threads(read_row, range(1, len(images) + 1), os.cpu_count() or 1):
            items.append(item)
            self.progress("decoding", len(items), len(images))
        return items

    def _make_failure(self, file: str, message: str) -> LineInput:
        """Describe a file that couldn't be read."""
        return LineInput(file, None, error=message)

    def _read_array(self, array: NDArray[Any]) -> list[LineInput]:
        """Make a line of an array that is one picture."""
        # One picture may simply be dark, so low values are no sign that its white is below 255.
        batch_of_one = np.atleast_3d(array)[np.newaxis]
        pixels, _ = scale_pixels(batch_of_one, "The array", self.data.value_range, BYTE_RANGE)
        return [self._read_image(pixels[0], "the array")]

    def _read_image(self, image: Any, name: str) -> LineInput:
        """Make a line of anything that `make_line` takes. An error calls it by `name`."""
        with explain_read_errors(name):
            line, size = make_line(image, self.shape[0])
        return LineInput(None, line, size)
