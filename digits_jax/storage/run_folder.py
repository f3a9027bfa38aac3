"""A run's folder, which one process holds at a time, and only for the run that it was made for."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from digits_jax.config.config_dict import flatten, nest
from digits_jax.config.fields import FIELDS, affects_the_result
from digits_jax.errors import ConfigError, RunFolderError
from digits_jax.storage.files import read_json, save_json, writing
from digits_jax.storage.old_config import from_saved

FORMAT_VERSION = 4
CONFIG, METRICS, CHECKPOINT, MODEL, EXAMPLES, REPORT, RESULTS = FILES = (
    "config.json",
    "metrics.jsonl",
    "checkpoint.safetensors",
    "model.safetensors",
    "examples.safetensors",
    "report.html",
    "results.json",  # The last to be written.
)
NETWORK_CODE = "the code that the model uses"  # Its name among what must stay the same.
_LOCK = ".lock"


@contextmanager
def claim(path: str | Path | None, config: ConfigDict) -> Iterator[Path]:
    """Start a run's folder, or take up the same config's. With no path, it is new, under `runs`.

    A run that fails before it has anything to show gives the folder up again.
    """
    try:
        json.dumps(config.to_dict())
    except TypeError as error:
        raise ConfigError(f"A config may hold only what JSON can: {error}.") from error
    with held(path, f"{Path(config.data.source).stem}-{config.model.name}") as folder:
        if earlier := (folder / CONFIG).exists():
            require_same_config(folder, folder, config)
        elif taken := [name for name in FILES if (folder / name).exists()]:
            raise _occupied(folder, f"{taken[0]}, with no {CONFIG}")
        else:
            save_json(folder / CONFIG, config.to_dict())
        try:
            yield folder
        except BaseException:
            with suppress(OSError):
                written = {path.name for path in folder.glob("*.*") if path.stat().st_size}
                if not earlier and written & set(FILES) == {CONFIG}:
                    (folder / METRICS).unlink(missing_ok=True)
                    (folder / CONFIG).unlink()
            raise


@contextmanager
def held(path: str | Path | None, name: str) -> Iterator[Path]:
    """A folder that no other process can hold. The system frees it however this one ends."""
    with writing(folder := Path(path or "runs").expanduser()):
        made = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        if not path:
            made.insert(0, folder := _new_folder(folder, name))
        try:
            (lock := FileLock(folder / _LOCK, blocking=False)).acquire()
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
        lock.release()
        with suppress(OSError):
            for each in made:
                each.rmdir()  # If it is empty.


def read_config(path: Path) -> ConfigDict:
    fields = from_saved(json.loads(path.read_text(encoding="utf-8-sig")))
    if unknown := [n for n in fields if n not in FIELDS and not n.startswith("model.")]:
        raise KeyError(f"there is no field {unknown[0]}")
    return nest(fields)


def saved_fields(folder: Path) -> dict[str, Any]:
    """A field added since the run was saved takes its default."""
    if not isinstance(saved := read_json(folder / CONFIG), dict):
        raise _occupied(folder, f"its {CONFIG} is not a run's")
    return from_saved(saved)


def predates_small_data(folder: Path) -> bool:
    """Whether a run is from before format 4, when a recipe had one length for data of any size."""
    return "small_data_below" not in read_json(folder / CONFIG).get("train", {})


def require_same_config(folder: Path, shown: Path, config: ConfigDict) -> None:
    """Raise `RunFolderError`, naming `shown`, unless the run in `folder` has this config."""
    before, now = settings(saved_fields(folder)), settings(flatten(config))
    if predates_small_data(folder):  # These matter only for small data, which is checked later.
        before |= {name: now[name] for name in now if name.startswith("train.small_data_")}
    require_same(shown, before, now)


def settings(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that a result depends on, as JSON gives them back."""
    return json.loads(json.dumps({k: v for k, v in fields.items() if affects_the_result(k)}))


def require_same(folder: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    changes = [
        f"{name} was {before.get(name)} and is now {now.get(name)}"
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]
    if changes:
        raise _occupied(folder, "; ".join(changes[:8]) + "; and more" * (len(changes) > 8))


def append_metrics(folder: Path, row: Mapping[str, Any]) -> None:
    with writing(folder), (folder / METRICS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(row) + "\n")


def _occupied(folder: Path, how: str) -> RunFolderError:
    return RunFolderError(
        f"{folder} already holds a run that differs: {how}. Choose another --workdir, or delete it."
    )


def _new_folder(parent: Path, name: str) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    path, copies = parent / stem, count(2)
    while True:
        with suppress(FileExistsError):
            path.mkdir()
            return path
        path = parent / f"{stem}-{next(copies)}"
