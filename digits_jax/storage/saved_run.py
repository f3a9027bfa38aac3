"""Reading a run's folder back, without its model or its data."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from digits_jax.errors import RunFolderError
from digits_jax.evaluation.examples import Examples
from digits_jax.evaluation.line_examples import LineExamples
from digits_jax.storage import migrations
from digits_jax.storage.file_names import CONFIG, EXAMPLES, METRICS, RESULTS
from digits_jax.storage.files import read_json, read_json_lines
from digits_jax.storage.same_run import occupied_error

Folder = str | PathLike[str]


@dataclass
class SavedRun:
    """A finished run. Its other files are read when they are first needed.

    Attributes:
        folder: The run's folder.
        results: The content of results.json.
    """

    folder: Path
    results: dict[str, Any]

    @classmethod
    def open(cls, run: "Folder | SavedRun") -> "SavedRun":
        """Open a finished run.

        Args:
            run: The run's folder, what `train` returned, or a run that is already open.

        Returns:
            The run.

        Raises:
            RunFolderError: The folder holds no finished run that this release can read.
        """
        if isinstance(run, SavedRun):
            return run
        folder = Path(run).expanduser()
        if not (folder / RESULTS).is_file():
            raise RunFolderError(f"{folder} holds no finished run: it has no {RESULTS}.")
        try:
            return cls(folder, migrations.upgrade_results(read_json(folder / RESULTS)))
        except ValueError as error:
            raise RunFolderError(f"Can't read {folder / RESULTS}: {error}.") from error

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The fields of the run's config, by dotted name."""
        return read_fields(self.folder)

    @property
    def is_reader(self) -> bool:
        """Whether the run's model reads whole strings, and so is not a classifier."""
        return self.fields.get("task") == "sequence"

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of the run's log."""
        return read_rows(self.folder)

    @cached_property
    def examples(self) -> Examples | LineExamples | None:
        """The run's predictions and sample images, or None if it kept none."""
        path = self.folder / EXAMPLES
        if not path.exists():
            return None
        try:
            arrays = load_file(path)
            return LineExamples.from_arrays(arrays) if self.is_reader else Examples(**arrays)
        except KeyError as error:
            raise RunFolderError(f"Can't read {path}: it has no array {error}.") from error
        except (SafetensorError, OSError, TypeError, ValueError) as error:
            raise RunFolderError(f"Can't read {path}: {error}.") from error


def read_fields(folder: Path) -> dict[str, Any]:
    """Read the config of a run, which needn't be finished.

    Args:
        folder: The run's folder.

    Returns:
        The config's fields, by dotted name.

    Raises:
        RunFolderError: The folder's config.json is missing, or isn't one that this release reads.
    """
    saved = read_json(folder / CONFIG)
    if not isinstance(saved, dict):
        raise occupied_error(folder, f"its {CONFIG} is not a run's")
    try:
        fields, _ = migrations.upgrade_config(saved)
    except ValueError as error:
        raise RunFolderError(f"Can't read {folder / CONFIG}: {error}.") from error
    return fields


def read_rows(folder: Path) -> list[dict[str, Any]]:
    """Read the log of a run, which needn't be finished.

    Args:
        folder: The run's folder.

    Returns:
        A row for each epoch, or for each k that a KNN tried.
    """
    return read_json_lines(folder / METRICS)
