"""From files, folders, arrays and tables to images in a model's form."""

import logging
import math
import operator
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

from digits_jax.data.form import Form
from digits_jax.data.pictures import Picture, crops, in_form
from digits_jax.data.pixels import Pixels, as_images, settle_scale
from digits_jax.data.readers import memory, pictures, read_path, reader_of, reading
from digits_jax.errors import DataError
from digits_jax.progress import Progress
from digits_jax.threads import in_threads

_LEAST_SIDE = 8

logger = logging.getLogger(__name__)


class Subject(NamedTuple):
    """A table, with an image a row, or a picture, with an image a digit."""

    file: str | None
    images: Pixels
    places: list[tuple[tuple[int, ...], int]] | None = None  # A picture's boxes and lines.
    error: str | None = None


@dataclass
class Reader:
    shape: tuple[int, ...]
    known_form: Form | None
    find_form: Callable[[], Form]  # It may be slow or fail, so it waits until it is needed.
    data: ConfigDict
    progress: Progress

    @cached_property
    def form(self) -> Form:
        return self.known_form or self.find_form()

    @cached_property
    def training_shapes(self) -> set[tuple[int, ...]]:
        return {self.shape, (math.prod(self.shape),), *[self.shape[:2]] * (self.shape[2] == 1)}

    def subjects(self, given: Any) -> list[Subject]:
        """A file that can't be read gives a subject with an error. Any other input raises it."""
        jobs, done = list(self._jobs(given)), list[Subject]()
        for subject in in_threads(operator.call, jobs, os.cpu_count() or 1):
            done.append(subject)
            if len(jobs) > 1:
                self.progress("reading", len(done), len(jobs))
        return done

    def _jobs(self, given: Any) -> Iterator[Callable[[], Subject]]:
        if isinstance(given, str | os.PathLike):
            yield from self._jobs_at(os.path.expanduser(given))  # noqa: PTH111 (It keeps the spelling.)
        elif isinstance(given, Image.Image):
            yield partial(self._picture, given, self.form)
        elif isinstance(given, list | tuple) and any(map(self._stands_alone, given)):
            for item in given:
                yield from self._jobs(item)
        elif hasattr(given, "columns"):
            yield partial(self._table, None, memory.read(given, self.data)["train"].images)
        else:
            yield from self._jobs_in(np.asarray(given))

    def _jobs_at(self, file: str) -> Iterator[Callable[[], Subject]]:
        def failed(reason: str) -> Subject:
            return Subject(file, np.zeros((0, *self.shape), np.uint8), [], reason)

        try:
            with reading(file):
                if not (path := Path(file)).exists():
                    raise ValueError("there is no such file or folder.")
                if (names := pictures.under(path) if path.is_dir() else None) == []:
                    raise ValueError("it holds no pictures.")
        except DataError as error:
            yield partial(failed, str(error))
            return
        if names:
            for name in names:
                yield from self._jobs_at(str(path / name))
            return
        job = (
            partial(self._saved_table, file)
            if reader_of(path)
            else partial(self._picture, file, self.form)
        )

        def attempt() -> Subject:
            try:
                return job()
            except DataError as error:
                return failed(str(error))

        yield attempt

    def _jobs_in(self, array: NDArray[Any]) -> Iterator[Callable[[], Subject]]:
        forms = self.training_shapes
        if array.shape in forms or array.shape[1:] in forms or array.shape == (0,):
            yield partial(self._table, None, array.reshape(-1, *self.shape))
        elif array.shape[1:] == (math.prod(self.shape) + 1,):
            yield partial(self._table, None, memory.read(array, self.data)["train"].images)
        elif array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
            yield partial(self._picture, self._as_picture(np.atleast_3d(array)), self.form)
        elif array.ndim in (3, 4):
            yield partial(self._table, None, array)
        else:
            raise self._wrong_shape(array.shape)

    def _as_picture(self, array: NDArray[Any]) -> Pixels:
        if min(array.shape[:2]) < _LEAST_SIDE:
            raise self._wrong_shape(array.shape[:2])
        white = np.iinfo(np.uint16).max if array.dtype == np.uint16 and array.max() > 255 else 0
        pixels = settle_scale({"The array": array[None]}, (0, white) if white else ())[0][0]
        height, width, channels = pixels.shape
        if channels == 1 and height != width and math.isqrt(width) ** 2 == width:
            down, across = (abs(np.diff(pixels.astype(np.float32), axis=a)).mean() for a in (0, 1))
            if down > 2 * across:  # Its rows are unlike each other, as flat images are.
                raise self._wrong_shape(array.shape[:2])
        return pixels

    def _wrong_shape(self, shape: tuple[int, ...]) -> DataError:
        return DataError(
            f"This model reads pictures, and images of shape {self.shape}, not an array {shape}."
            " Give flat images of another size as (images, height, width)."
        )

    def _picture(self, picture: Picture, form: Form) -> Subject:
        found = crops(picture, form)
        images: Any = np.array(
            [crop.image for crop in found] or np.zeros((0, *self.shape), np.uint8)
        )
        file = picture if isinstance(picture, str) else None
        return Subject(file, images, [(crop.box, crop.line) for crop in found])

    def _saved_table(self, file: str) -> Subject:
        splits = read_path(Path(file), self.data)
        name = "test" if "test" in splits else next(iter(splits))
        if len(splits) > 1:
            logger.warning("%s has several splits. Only %s is read.", file, name)
        return self._table(file, splits[name].images)

    def _table(self, file: str | None, rows: NDArray[Any]) -> Subject:
        where = file or "The array"
        if not len(rows):
            return Subject(file, np.zeros((0, *self.shape), np.uint8))
        if rows.shape[1:] == (math.prod(self.shape),) and not self.data.image_shape:
            rows = rows.reshape(-1, *self.shape)
        rows = as_images(rows, where, self.data.image_shape)
        (images,) = settle_scale({where: rows}, self.data.value_range)
        if images.shape[1:] == self.shape and not self.known_form:
            return Subject(file, images)
        return Subject(file, in_form(images, self.form, self.progress))

    def _stands_alone(self, item: Any) -> bool:
        """Whether an item of a list is an input of its own, and not a row of one array."""
        if isinstance(item, np.ndarray):
            return item.ndim > 1 and item.shape not in self.training_shapes
        return isinstance(item, str | os.PathLike | Image.Image)
