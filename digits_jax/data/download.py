"""A download that is kept only when it is whole and its checksum is right."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from digits_jax.errors import DataError
from digits_jax.progress import Progress

_TIMEOUTS = (5, 20)  # Seconds to connect, and of silence afterwards.


class RemoteFile(NamedTuple):
    name: str
    size: int
    sha256: str


class DownloadError(DataError):
    """Its message is a clause, for the caller to put in context."""


def download(url: str, file: RemoteFile, folder: Path, progress: Progress) -> None:
    """Fetch `file` from the folder at `url` into `folder`."""
    import pooch  # Slow to import, and seldom needed.
    import requests

    pooch.get_logger().setLevel("WARNING")
    fetch = pooch.HTTPDownloader(
        progressbar=_Meter(file, progress), chunk_size=2**18, timeout=_TIMEOUTS
    )
    try:
        pooch.retrieve(
            f"{url.rstrip('/')}/{file.name}", file.sha256, file.name, folder, None, fetch
        )
    except (OSError, ValueError) as error:
        match error:
            case requests.HTTPError() if error.response is not None:
                reason = f"the server answered {error.response.status_code}"
            case requests.ConnectionError() | requests.Timeout():
                reason = "the server could not be reached or stopped answering"
            case requests.exceptions.ChunkedEncodingError():
                reason = "it was cut off"
            case OSError():
                reason = str(error)
            case _:
                reason = "its checksum is wrong"
        raise DownloadError(f"the download of {file.name} failed: {reason}") from error


@dataclass
class _Meter:
    """What pooch expects of a progress bar."""

    file: RemoteFile
    progress: Progress
    done: int = 0
    total: int = 0

    def update(self, count: int) -> None:
        self.done += count
        if self.done > 2 * self.file.size + 2**20:
            raise OSError(f"the server sent far more than its {self.file.size:,} bytes")
        self.progress(self.file.name, min(self.done, self.file.size), self.file.size)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """Nothing is held open."""
