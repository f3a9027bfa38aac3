"""Writing files so that each is whole or absent, with errors that name the place."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from digits_jax.errors import RunFolderError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunFolderError(f"Can't write to {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which becomes `target` only once it is on the disk."""
    # A folder, since a library may add temporary files of its own, and a kill would leave them.
    scratch = target.with_name(f"{target.name}.partial")
    with writing(target.parent):
        scratch.mkdir(exist_ok=True)
        try:
            yield (partial := scratch / target.name)
            with partial.open("ab") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def save_json(path: Path, value: Any) -> None:
    text = json.dumps(value, indent=2) + "\n"
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RunFolderError(f"Can't read {path}: {getattr(error, 'strerror', error)}.") from error


def save_arrays(path: Path, arrays: Mapping[str, Any], about: Any = None) -> None:
    """As safetensors, with `about` as JSON."""
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with replacing(path) as partial:
        partial.touch()
        usual_mode = partial.stat().st_mode  # safetensors lets only the owner read its files.
        try:
            save_file(plain, partial, {"digits_jax": json.dumps(about)})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        partial.chmod(usual_mode)


def read_json_lines(path: Path) -> list[Any]:
    if not path.exists():
        return []
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError) as error:
        raise RunFolderError(f"Can't read {path}: {error}.") from error


def read_arrays(path: Path) -> tuple[dict[str, Any], Any]:
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        metadata = json.loads(file.metadata()["digits_jax"])
        return {name: file.get_tensor(name) for name in file.keys()}, metadata  # noqa: SIM118
