"""A run's folder, read back without its model or its data."""

import json
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from digits_jax.errors import RunFolderError
from digits_jax.evaluation.examples import Examples
from digits_jax.storage import run_folder
from digits_jax.storage.files import read_json

Folder = str | PathLike[str]


@dataclass
class SavedRun:
    folder: Path
    results: dict[str, Any]

    @classmethod
    def open(cls, run: "Folder | SavedRun") -> "SavedRun":
        if isinstance(run, SavedRun):
            return run
        if not (path := Path(run).expanduser() / run_folder.RESULTS).is_file():
            raise RunFolderError(f"{path.parent} holds no finished run: it has no {path.name}.")
        results = read_json(path)
        version = results.get("format_version") if isinstance(results, dict) else None
        if version not in range(1, run_folder.FORMAT_VERSION + 1):
            raise RunFolderError(f"{path} is not a run's, or needs a newer digits_jax.")
        return cls(path.parent, results)

    @cached_property
    def fields(self) -> dict[str, Any]:
        return run_folder.saved_fields(self.folder)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return read_rows(self.folder)

    @cached_property
    def examples(self) -> Examples | None:
        """Formats 1 and 2 have none."""
        if not (path := self.folder / run_folder.EXAMPLES).exists():
            return None
        try:
            return Examples(**load_file(path))
        except (SafetensorError, OSError, TypeError) as error:
            raise RunFolderError(f"Can't read {path}: {error}.") from error


def read_rows(folder: Path) -> list[dict[str, Any]]:
    if not (path := folder / run_folder.METRICS).exists():
        return []
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError) as error:
        raise RunFolderError(f"Can't read {path}: {error}.") from error
