"""A download that is kept only when it is whole and its checksum is right."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from digits_jax.errors import DataError
from digits_jax.runtime.progress import Progress

_TIMEOUTS = (5, 20)  # Seconds to connect, and of silence afterwards.


class RemoteFile(NamedTuple):
    name: str
    size: int
    sha256: str


class DownloadError(DataError):
    """Its message is a clause, for the caller to put in context."""


def download(url: str, file: RemoteFile, folder: Path, progress: Progress) -> None:
    """Fetch one file, which gets the permissions of any other new file of the user's.

    Args:
        url: The address of the folder that holds the file.
        file: Its name, size and checksum.
        folder: Where to put it.
        progress: Hears how many bytes have arrived.

    Raises:
        DownloadError: The download failed, and nothing of it was kept.
    """
    import pooch  # Slow to import, and seldom needed.
    import requests

    pooch.get_logger().setLevel("WARNING")

    def fetch(address: str, temporary: str, _: object) -> None:
        # Only its owner can read the file that pooch made. A new one follows the umask.
        Path(temporary).unlink()
        with Path(temporary).open("xb") as output, ExitStack() as responses:
            # Pooch would leave the connection open when a download is stopped.
            hooks = {"response": lambda response, **_: responses.enter_context(response)}
            downloader = pooch.HTTPDownloader(chunk_size=2**18, timeout=_TIMEOUTS, hooks=hooks)
            downloader(address, _Meter(output, file, progress), None)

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
    """A file for pooch to write to, which counts the bytes that it gets.

    Pooch's own progress bar can't do that: it counts a whole chunk for every read, however short.
    """

    output: BinaryIO
    file: RemoteFile
    progress: Progress
    done: int = 0

    def write(self, content: bytes) -> None:
        self.done += len(content)
        if self.done > 2 * self.file.size + 2**20:
            raise OSError(f"the server sent far more than its {self.file.size:,} bytes")
        self.output.write(content)
        self.progress(self.file.name, min(self.done, self.file.size), self.file.size)

    def flush(self) -> None:
        self.output.flush()
