"""Reading and writing files safely, with errors that name the file or folder.

A write is "atomic" if the file is either written completely or left as it was, even when the
program is killed or the disk fills up halfway. `save_json` and `save_arrays` are both atomic.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from digits_jax.errors import RunFolderError

# What `read_arrays`, or using its result, may raise if a file is damaged or isn't one of ours.
DAMAGED_FILE_ERRORS = (SafetensorError, OSError, KeyError, TypeError, ValueError)


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure to write in a `with` block into an error that names the place.

    Args:
        path: The file or folder that the block writes to.

    Raises:
        RunFolderError: The block raised an `OSError`, for example because the disk is full.
    """
    try:
        yield
    except OSError as error:
        raise RunFolderError(f"Can't write to {path}: {error.strerror or error}.") from error


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Write a file atomically: under a temporary name first, which is changed at the end.

    Args:
        target: The file to create or replace.

    Yields:
        The temporary path, which the `with` block must write to. If the block succeeds, that file
        becomes `target`. Otherwise it is deleted.

    Raises:
        RunFolderError: The file can't be written.
    """
    # The temporary file has a folder to itself. A library may put temporary files of its own
    # beside it, and if the program were killed they would be left among the user's files.
    temporary_folder = target.with_name(f"{target.name}.partial")
    temporary_file = temporary_folder / target.name
    with explain_write_errors(target.parent):
        temporary_folder.mkdir(exist_ok=True)
        try:
            yield temporary_file
            with temporary_file.open("ab") as file:
                os.fsync(file.fileno())  # Wait until the contents have reached the disk.
            temporary_file.replace(target)
        finally:
            shutil.rmtree(temporary_folder, ignore_errors=True)


def save_json(path: Path, value: Any) -> None:
    """Write a value as an indented JSON file.

    Args:
        path: The file to create or replace.
        value: Anything that can be written as JSON.

    Raises:
        RunFolderError: The file can't be written.
    """
    text = json.dumps(value, indent=2) + "\n"
    with write_atomically(path) as temporary_file:
        temporary_file.write_text(text, encoding="utf-8")


def read_json(path: Path) -> Any:
    """Read a JSON file.

    Args:
        path: The file to read.

    Returns:
        The value that it holds.

    Raises:
        RunFolderError: The file can't be read, or is not valid JSON.
    """
    try:
        # "utf-8-sig" skips the byte order mark that some Windows editors put at a file's start.
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise RunFolderError(f"Can't read {path}: {reason}.") from error


def read_json_lines(path: Path) -> list[Any]:
    """Read a file that has one JSON value on each line.

    Args:
        path: The file. If it doesn't exist, it counts as empty.

    Returns:
        The values, in order.

    Raises:
        RunFolderError: The file can't be read, or a line isn't JSON.
    """
    if not path.exists():
        return []
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError) as error:
        raise RunFolderError(f"Can't read {path}: {error}.") from error


def save_arrays(path: Path, arrays: Mapping[str, Any], metadata: Any = None) -> None:
    """Write arrays as a safetensors file, a format that holds named arrays and no code.

    Args:
        path: The file to create or replace.
        arrays: NumPy or JAX arrays, by name.
        metadata: Anything that can be written as JSON. It is kept in the file's header, under the
            key "digits_jax".

    Raises:
        RunFolderError: The file can't be written.
    """
    numpy_arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with write_atomically(path) as temporary_file:
        # The library lets only the owner read its files. So find out what permissions an ordinary
        # new file gets, and restore them afterwards.
        temporary_file.touch()
        usual_permissions = temporary_file.stat().st_mode
        try:
            save_file(numpy_arrays, temporary_file, {"digits_jax": json.dumps(metadata)})
        except SafetensorError as error:
            raise OSError(
                str(error)
            ) from error  # `write_atomically` turns this into a RunFolderError.
        temporary_file.chmod(usual_permissions)


def read_arrays(path: Path) -> tuple[dict[str, Any], Any]:
    """Read a file that `save_arrays` wrote. The caller explains any error to the user.

    Args:
        path: The file.

    Returns:
        The arrays by name, and the metadata.
    """
    with safe_open(path, "numpy") as file:
        metadata = json.loads(file.metadata()["digits_jax"])
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return arrays, metadata
