"""A run's folder, which one run claims and no other may write to."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from digits_jax.errors import ConfigError, RunFolderError

FORMAT_VERSION = 3
CONFIG, METRICS, RESULTS, MODEL = FILES = (
    "config.json",
    "metrics.jsonl",
    "results.json",
    "model.safetensors",
)


def require_free(path: Path) -> None:
    with writing(path):
        if taken := [name for name in FILES if (path / name).exists()]:
            raise RunFolderError(
                f"{path} already holds a run ({taken[0]}). Choose another --workdir, or delete it."
            )


@contextmanager
def claim(path: Path | None, config: ConfigDict) -> Iterator[Path]:
    """Start a run's folder by writing its config. With no path, it is a new one under `runs`.

    A run that fails before it has anything to show gives the folder up again.
    """
    try:
        text = json.dumps(config.to_dict(), indent=2) + "\n"
    except TypeError as error:
        raise ConfigError(f"A config may hold only what JSON can: {error}.") from error
    with writing(path or Path("runs")):
        made_here = not (path and path.exists())
        path = path or _new_folder(f"{Path(config.data.source).stem}-{config.model.name}")
        require_free(path)
        path.mkdir(parents=True, exist_ok=True)
        with (path / CONFIG).open("x", encoding="utf-8") as file:  # Of two racing runs, one fails.
            file.write(text)
        (path / METRICS).touch()
    try:
        yield path
    except BaseException:
        with suppress(OSError):
            if not (path / METRICS).stat().st_size and not (path / RESULTS).exists():
                for name in FILES:
                    (path / name).unlink(missing_ok=True)
                if made_here:
                    path.rmdir()
        raise


def append_metrics(path: Path, row: Mapping[str, Any]) -> None:
    with writing(path), (path / METRICS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(row) + "\n")


def write_results(path: Path, results: Mapping[str, Any]) -> None:
    with replacing(path / RESULTS) as partial:
        partial.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` only once it is whole."""
    partial = target.with_name(f"{target.name}.partial")
    with writing(target.parent):
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunFolderError(
            f"Can't write the run to {path}: {error.strerror or error}."
        ) from error


def _new_folder(name: str) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    Path("runs").mkdir(exist_ok=True)
    path, copies = Path("runs", stem), count(2)
    while True:
        with suppress(FileExistsError):
            path.mkdir()
            return path
        path = Path("runs", f"{stem}-{next(copies)}")
