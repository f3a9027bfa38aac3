"""Goes through the files, folders and lists that a user gives to `predict`, for any kind of model.

Every input is a *picture*, which is a photo or a scan of any size, or a *table*, which has one
image in each row. What becomes of those depends on the model: see inputs.py for a classifier, and
line_inputs.py for a reader.

The work has two stages. The first looks at the inputs and makes a *job* for each, which is a
function that will read it. The second runs the jobs in several threads.
"""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import memory
from digits_jax.data.readers.file_formats import detect_format
from digits_jax.data.readers.listing import list_pictures
from digits_jax.data.readers.paths import read_path
from digits_jax.data.readers.unused import warn_unused
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.pictures import decoder
from digits_jax.runtime.progress import Progress
from digits_jax.runtime.threads import map_in_threads

Item = TypeVar("Item")  # What a model is given for one picture, page, table or row.
Job = Callable[[], list[Item]]
TableReader = Callable[[ConfigDict], dict[str, RawSplit]]

logger = logging.getLogger(__name__)


@dataclass
class JobRunner(ABC, Generic[Item]):
    """Reads any kind of input for one model. A subclass says how to read each picture and table.

    Attributes:
        shape: The model's `spec.image_shape`.
        data: The `config.data` section, with only the fields that the user set for these inputs.
        progress: A function that is told how much of the work is done.
    """

    shape: tuple[int, ...]
    data: ConfigDict
    progress: Progress

    def read(self, inputs: Any) -> list[Item]:
        """Read the inputs, and prepare their images for the model.

        Args:
            inputs: The path of a file or a folder, a Pillow image, an array, a pandas table, or a
                list of any of those.

        Returns:
            The items, in order. A file that can't be read gives an item with an `error`, so that
            the other files are not lost.

        Raises:
            DataError: An input that is not a file can't be read.
        """
        jobs = list(self._make_jobs(inputs))
        results = map_in_threads(lambda job: job(), jobs, os.cpu_count() or 1)
        items = []
        for num_done, result in enumerate(results, 1):
            items.extend(result)
            if len(jobs) > 1:
                self.progress("reading", num_done, len(jobs))
        return items

    # The first stage: making a job for each input.

    def _make_jobs(self, inputs: Any) -> Iterator[Job[Item]]:
        """Yield the jobs for any kind of input."""
        if isinstance(inputs, str | os.PathLike):
            # Unlike `Path.expanduser`, this keeps the rest of the path as the user spelled it.
            yield from self._make_jobs_for_path(os.path.expanduser(inputs))  # noqa: PTH111
        elif isinstance(inputs, Image.Image):
            yield self._make_job_for_picture(inputs)
        elif isinstance(inputs, list | tuple) and any(map(self._is_separate_input, inputs)):
            for item in inputs:
                yield from self._make_jobs(item)
        elif memory.is_data_frame(inputs):
            yield partial(self._read_table, None, partial(memory.read, inputs))
        else:
            with explain_read_errors("the array"):
                array = np.asarray(inputs)
            yield self._make_job_for_array(array)

    def _is_separate_input(self, item: Any) -> bool:
        """Tell whether an item of a list is an input of its own, and not one row of an array."""
        if isinstance(item, np.ndarray):
            return item.ndim > 1
        return isinstance(item, str | os.PathLike | Image.Image)

    def _make_jobs_for_path(self, name: str) -> Iterator[Job[Item]]:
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

    def _make_job_for_file(self, file: str) -> Job[Item]:
        """Make the job for a data file or a picture file. It returns any error as its result."""
        path = Path(file)
        if detect_format(path):
            read = partial(self._read_table, file, partial(read_path, path))
        else:
            read = partial(self._read_pages, file, self._make_page_reader(file))

        def read_or_fail() -> list[Item]:
            """Read the file, or describe why it can't be read."""
            try:
                return read()
            except DataError as error:
                return [self._make_failure(file, str(error))]

        return read_or_fail

    # The second stage: what the jobs do.

    def _read_pages(self, file: str, read_page: Callable[[int], Any]) -> list[Item]:
        """Read each page of a picture file. A bad page doesn't stop the others from being read."""
        with explain_read_errors(file), decoder.open_picture(file) as image:
            pages = decoder.list_pages(image)
        if len(pages) == 1:
            return [read_page(0)]
        items = []
        for number, page in enumerate(pages, 1):
            try:
                item = read_page(page)
            except DataError as error:
                item = self._make_failure(file, f"Page {number}: {error}")
            items.append(item._replace(page=number))
        return items

    def _read_table(self, file: str | None, read: TableReader) -> list[Item]:
        """Read a table with `read`. Of several splits, take the test split, or else the first."""
        splits = self._read_splits(read, ConfigDict({**self.data, "source": file or "The table"}))
        name = "test" if "test" in splits else next(iter(splits))
        if len(splits) > 1:
            logger.warning("%s has %s. Only %s is read.", file, " and ".join(splits), name)
        return self._prepare_rows(file, splits[name])

    # What depends on the kind of model.

    @abstractmethod
    def _make_job_for_picture(self, picture: Image.Image) -> Job[Item]:
        """Make the job for a picture that the user opened with Pillow."""

    @abstractmethod
    def _make_job_for_array(self, array: NDArray[Any]) -> Job[Item]:
        """Decide from its shape whether an array is a table or a picture, and make its job."""

    @abstractmethod
    def _make_page_reader(self, file: str) -> Callable[[int], Item]:
        """Make a function that reads a page of a picture file, given its number from 0."""

    @abstractmethod
    def _read_splits(self, read: TableReader, data: ConfigDict) -> dict[str, RawSplit]:
        """Call `read` with the user's settings, and any that the model adds."""

    @abstractmethod
    def _prepare_rows(self, file: str | None, split: RawSplit) -> list[Item]:
        """Prepare a table's images for the model."""

    @abstractmethod
    def _make_failure(self, file: str, message: str) -> Item:
        """Describe a file that couldn't be read."""


def _find_pictures_in_folder(folder: Path) -> list[str]:
    """Return the paths of a folder's pictures, and warn about other files that may be data."""
    pictures, other_files = list_pictures(folder)
    warn_unused(folder, other_files)
    if not pictures:
        raise ValueError("it holds no pictures.")
    return [str(folder / picture) for picture in pictures]
