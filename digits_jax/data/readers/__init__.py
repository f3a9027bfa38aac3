"""One small reader a format. Each is imported only when used, with its library."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from digits_jax.data.dataset import RawSplit
from digits_jax.errors import DataError

MAX_BYTES = 16 * 2**30

_READERS = {".csv": "csv", ".h5": "hdf5", ".hdf5": "hdf5", ".npy": "npy"}


def read_file(path: Path) -> dict[str, RawSplit]:
    """The file's splits: `train`, and `test` where it has one."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise DataError(f"{path}: a data file's name must end in one of {', '.join(_READERS)}.")
    with reading(path):
        refuse_oversize(path.stat().st_size)
        return import_module(f"{__name__}.{reader}").read(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into an error that names the file."""
    try:
        yield
    except Exception as error:
        raise DataError(f"Can't read {path}: {error}") from error


def refuse_oversize(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it holds {size / 2**30:,.0f} GiB, past the limit of {MAX_BYTES >> 30}.")
