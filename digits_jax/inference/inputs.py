"""From files, folders, arrays and tables to images in a model's form."""

import logging
import math
import operator
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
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
    assumed_order,
    may_be_either_order,
    scaled_images,
)
from digits_jax.data.ranges import to_pixels
from digits_jax.data.readers import memory, pictures, read_path, reader_of
from digits_jax.data.readers.names import warn_unused
from digits_jax.data.sources import read_like_training
from digits_jax.errors import DataError, reading
from digits_jax.pictures import decoder
from digits_jax.pictures.pixels import Pixels, transposed
from digits_jax.pictures.restyle import Picture, crops, restyle, restyle_pictures
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.progress import Progress
from digits_jax.runtime.threads import in_threads

_LEAST_SIDE = 8

logger = logging.getLogger(__name__)


class ModelInput(NamedTuple):
    """A table, with an image a row, or a picture, with an image a digit."""

    file: str | None
    images: Pixels
    places: list[tuple[tuple[int, ...], int]] | None = None  # A picture's boxes and lines.
    error: str | None = None
    page: int | None = None  # From 1, in a file that has several.
    # If a table's images prove to be transposed: "turn" them, or "ask" the user. None is no doubt.
    if_transposed: str | None = None


Job = Callable[[], list[ModelInput]]


@dataclass
class InputReader:
    """Reads any input for one model, whose images have `shape` and were stored as in `layout`."""

    shape: tuple[int, ...]
    layout: FileLayout
    known_style: ImageStyle | None
    find_style: Callable[[], ImageStyle]  # It may be slow or fail, so it waits until it is needed.
    data: ConfigDict  # The user's own fields.
    progress: Progress

    @cached_property
    def style(self) -> ImageStyle:
        return self.known_style or self.find_style()

    @cached_property
    def trained(self) -> TrainingFormat:
        return TrainingFormat(self.known_style or ImageStyle(self.shape, None), self.layout)

    @cached_property
    def training_shapes(self) -> set[tuple[int, ...]]:
        """The shapes of an array that is one image like the training images."""
        height, width, channels = self.shape
        shapes = {self.shape, (channels, height, width), (height * width * channels,)}
        if channels == 1:
            shapes.add((height, width))
        return shapes

    def subjects(self, given: Any) -> list[ModelInput]:
        """A file that can't be read gives a subject with an error. Any other input raises it."""
        jobs, subjects = list(self._jobs(given)), list[ModelInput]()
        for done, found in enumerate(in_threads(operator.call, jobs, os.cpu_count() or 1), 1):
            subjects += found
            if len(jobs) > 1:
                self.progress("reading", done, len(jobs))
        return subjects

    def _jobs(self, given: Any) -> Iterator[Job]:
        if isinstance(given, str | os.PathLike):
            yield from self._jobs_at(os.path.expanduser(given))  # noqa: PTH111 (It keeps the spelling.)
        elif isinstance(given, Image.Image):
            yield partial(self._picture, given, self.style)
        elif isinstance(given, list | tuple) and any(map(self._stands_alone, given)):
            for item in given:
                yield from self._jobs(item)
        elif hasattr(given, "columns"):
            yield partial(self._table, None, partial(memory.read, given))
        else:
            yield self._job_for(np.asarray(given))

    def _jobs_at(self, file: str) -> Iterator[Job]:
        path, names = Path(file), list[PurePosixPath]()
        try:
            with reading(file):
                if not path.exists():
                    raise ValueError("there is no such file or folder.")
                if path.is_dir():
                    names, others = pictures.under(path)
                    warn_unused(path, others)
                    if not names:
                        raise ValueError("it holds no pictures.")
        except DataError as error:
            failure = [self._failed(file, error)]
            yield lambda: failure
            return
        for name in names:
            yield from self._jobs_at(str(path / name))
        if names:
            return
        if reader_of(path):
            job = partial(self._table, file, partial(read_path, path))
        else:
            job = partial(self._pages, file, self.style)

        def attempt() -> list[ModelInput]:
            try:
                return job()
            except DataError as error:
                return [self._failed(file, error)]

        yield attempt

    def _job_for(self, array: NDArray[Any]) -> Job:
        """An array is one image, a stack of images, a table of flat images, or a picture."""
        if array.shape == (0,):
            array = array.reshape(0, *self.shape)
        one_row = array.ndim == 1 and holds_flat_images(array[None], self.data.image_shape)
        if array.shape[1:] not in self.training_shapes and (
            array.shape in self.training_shapes or one_row
        ):
            array = array[None]
        if array.shape[1:] in self.training_shapes:
            return partial(self._rows, None, RawSplit(array, None))
        if array.ndim == 2 and (
            array.shape[1] == math.prod(self.shape) + 1
            or holds_flat_images(array, self.data.image_shape)
        ):
            return partial(self._table, None, partial(memory.read, array))
        if array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
            if min(array.shape[:2]) >= _LEAST_SIDE:
                pixels, _ = to_pixels(
                    np.atleast_3d(array)[None], "The array", self.data.value_range
                )
                return partial(self._picture, pixels[0], self.style)
        elif array.ndim in (3, 4):
            return partial(self._rows, None, RawSplit(array, None))
        raise DataError(
            f"This model reads pictures, and images of shape {self.shape}, not an array"
            f" {array.shape}. Give flat images of another size as (images, height, width)."
        )

    def _failed(self, file: str, error: DataError) -> ModelInput:
        return ModelInput(file, np.zeros((0, *self.shape), np.uint8), [], str(error))

    def _pages(self, file: str, style: ImageStyle) -> list[ModelInput]:
        with reading(file), decoder.opened(file) as image:
            pages = decoder.pages(image)
        if len(pages) == 1:
            return self._picture(file, style)
        subjects = []
        for number, page in enumerate(pages, 1):
            try:
                (subject,) = self._picture(file, style, page)
            except DataError as error:
                subject = self._failed(file, DataError(f"Page {number}: {error}"))
            subjects.append(subject._replace(page=number))
        return subjects

    def _picture(self, picture: Picture, style: ImageStyle, page: int = 0) -> list[ModelInput]:
        found = crops(picture, style, page)
        images: Any = np.array(
            [crop.image for crop in found] or np.zeros((0, *self.shape), np.uint8)
        )
        file = picture if isinstance(picture, str) else None
        return [ModelInput(file, images, [(crop.box, crop.line) for crop in found])]

    def _table(
        self, file: str | None, read: Callable[[ConfigDict], dict[str, RawSplit]]
    ) -> list[ModelInput]:
        data = ConfigDict({**self.data, "source": file or "The table"})
        splits = read_like_training(read, data, self.trained)
        name = "test" if "test" in splits else next(iter(splits))
        if len(splits) > 1:
            logger.warning("%s has %s. Only %s is read.", file, " and ".join(splits), name)
        return self._rows(file, splits[name])

    def _rows(self, file: str | None, split: RawSplit) -> list[ModelInput]:
        if not len(split.images):
            return [ModelInput(file, np.zeros((0, *self.shape), np.uint8))]
        images, _ = scaled_images(split, file or "The array", self.data, self.trained)
        order = assumed_order(split, self.data, self.trained)
        if order == "columns":
            images = transposed(images)
        elif split.pictures:
            images, _ = restyle_pictures(images, split.pictures, self.style, self.progress)
            return [ModelInput(file, images)]
        if self.known_style or images.shape[1:] != self.shape:
            images = restyle(images, self.style, self.progress)
        if self.data.pixel_order != "auto" or self.layout.pixel_order == "rows":
            return [ModelInput(file, images)]
        free_to_turn = order == "columns" or may_be_either_order(split)
        return [ModelInput(file, images, if_transposed="turn" if free_to_turn else "ask")]

    def _stands_alone(self, item: Any) -> bool:
        """Whether an item of a list is an input of its own, and not a row of one array."""
        if isinstance(item, np.ndarray):
            return item.ndim > 1 and item.shape not in self.training_shapes
        return isinstance(item, str | os.PathLike | Image.Image)
