"""Opening a run's folder for writing. One process holds it at a time, and only for its own run."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten
from digits_jax.errors import RunFolderError
from digits_jax.storage.config_file import config_to_json
from digits_jax.storage.file_names import CONFIG, METRICS, RUN_FILES
from digits_jax.storage.files import explain_write_errors, save_json
from digits_jax.storage.same_run import check_same, comparable_fields, occupied_error
from digits_jax.storage.saved_run import read_fields

_LOCK = ".lock"


@contextmanager
def claim(path: str | Path | None, config: ConfigDict) -> Iterator[Path]:
    """Hold a folder for a run, and write the run's config.json if the folder is new.

    A run that fails before it has anything to show gives the folder up again.

    Args:
        path: The folder. If it is None, a new one is made under `runs`.
        config: The run's config.

    Yields:
        The folder.

    Raises:
        RunFolderError: The folder is in use, can't be written, or holds a run of another config.
    """
    saved_config = config_to_json(config)
    with lock(path, f"{Path(config.data.source).stem}-{config.model.name}") as folder:
        is_new = not (folder / CONFIG).exists()
        if is_new:
            for name in RUN_FILES:
                if (folder / name).exists():
                    raise occupied_error(folder, f"{name}, with no {CONFIG}")
            save_json(folder / CONFIG, saved_config)
        else:
            check_same_config(folder, read_fields(folder), config)
        try:
            yield folder
        except BaseException:
            if is_new:
                _clear_if_unused(folder)
            raise


@contextmanager
def lock(path: str | Path | None, name: str) -> Iterator[Path]:
    """Hold a folder, so that no other process can. The system frees it however this one ends.

    Args:
        path: The folder. If it is None, a new one is made under `runs`.
        name: What a new folder is called, after the date and time.

    Yields:
        The folder. If it was made here and is left empty, it is removed again.

    Raises:
        RunFolderError: The folder is in use, or can't be written.
    """
    folder = Path(path or "runs").expanduser()
    with explain_write_errors(folder):
        created = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        if not path:
            folder = _make_new_folder(folder, name)
            created.insert(0, folder)
        file_lock = FileLock(folder / _LOCK, blocking=False)
        try:
            file_lock.acquire()
        except Timeout:
            raise RunFolderError(f"{folder} is in use by another process.") from None
    try:
        yield folder
    except KeyboardInterrupt as interrupt:
        if any(folder.glob("*.json")):
            interrupt.add_note(f"To continue, run it again with --workdir={folder}")
        raise
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()
        file_lock.release()
        with suppress(OSError):
            for each in created:
                each.rmdir()  # This fails, as it should, unless the folder is empty.


def check_same_config(folder: Path, saved_fields: Mapping[str, Any], config: ConfigDict) -> None:
    """Check that the run in a folder has a given config.

    The `train.small_data_` fields are passed over. Whether they matter depends on the amount of
    data, so their effect is checked once that is loaded.

    Args:
        folder: The run's folder, for the message.
        saved_fields: The fields of its saved config, by dotted name.
        config: The config of the run that is being started.

    Raises:
        RunFolderError: A field that affects the result differs.
    """
    now = comparable_fields(flatten(config))
    passed_over = {name: now[name] for name in now if name.startswith("train.small_data_")}
    check_same(folder, comparable_fields(saved_fields) | passed_over, now)


def append_metrics(folder: Path, row: Mapping[str, Any]) -> None:
    """Add a row to a run's log.

    Args:
        folder: The run's folder.
        row: The metrics, by name.
    """
    with explain_write_errors(folder), (folder / METRICS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(row) + "\n")


def _clear_if_unused(folder: Path) -> None:
    """Remove the files of a run that has written nothing but its config."""
    with suppress(OSError):
        written = {path.name for path in folder.glob("*.*") if path.stat().st_size}
        if written & set(RUN_FILES) == {CONFIG}:
            (folder / METRICS).unlink(missing_ok=True)
            (folder / CONFIG).unlink()


def _make_new_folder(parent: Path, name: str) -> Path:
    """Make a folder named by the time and `name`, with a number after it if that is taken."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    path = parent / stem
    number = 1
    while True:
        try:
            path.mkdir()
        except FileExistsError:
            number += 1
            path = parent / f"{stem}-{number}"
        else:
            return path
