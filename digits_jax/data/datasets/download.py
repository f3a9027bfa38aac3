"""Downloading a file, which is kept only if it is whole and its checksum is right.

The library pooch does the work. It downloads to a temporary file, compares the checksum, and only
then gives the file its real name.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from digits_jax.errors import DataError
from digits_jax.runtime.progress import Progress

_CONNECT_TIMEOUT = 5  # In seconds.
_SILENCE_TIMEOUT = 20  # A connected server may send nothing for this many seconds.
_CHUNK_BYTES = 2**18
_SPARE_BYTES = 2**20  # A download is stopped at twice its expected size plus this much.


class RemoteFile(NamedTuple):
    """A file that can be downloaded.

    Attributes:
        name: Its name, both on the server and on disk.
        size: Its size in bytes.
        sha256: Its SHA-256 checksum, in hexadecimal.
    """

    name: str
    size: int
    sha256: str


class DownloadError(DataError):
    """A download failed. The message is a clause, for the caller to put in a sentence."""


def download(url: str, file: RemoteFile, folder: Path, progress: Progress) -> None:
    """Download one file. It gets the same permissions as any other new file of the user's.

    Args:
        url: The address of the folder that holds the file.
        file: Its name, size and checksum.
        folder: Where to put it.
        progress: Is told how many bytes have arrived.

    Raises:
        DownloadError: The download failed, and nothing of it was kept.
    """
    import pooch  # It is slow to import, and seldom needed.

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(
            f"{url.rstrip('/')}/{file.name}",
            known_hash=file.sha256,
            fname=file.name,
            path=folder,
            downloader=partial(_fetch, file, progress),
        )
    except (OSError, ValueError) as error:
        reason = _explain_failure(error)
        raise DownloadError(f"the download of {file.name} failed: {reason}") from error


def _fetch(file: RemoteFile, progress: Progress, url: str, temporary: str, _: object) -> None:
    """Write what is at `url` to a temporary file. Pooch gives the last three arguments."""
    import pooch  # It is slow to import, and seldom needed.

    # Only its owner can read the file that pooch made. A new one gets the usual permissions.
    Path(temporary).unlink()
    with Path(temporary).open("xb") as output, ExitStack() as responses:
        # Pooch would leave the connection open if the download were stopped. This hook hands each
        # response to the `with` block, which always closes it.
        hooks = {"response": lambda response, **_: responses.enter_context(response)}
        downloader = pooch.HTTPDownloader(
            chunk_size=_CHUNK_BYTES, timeout=(_CONNECT_TIMEOUT, _SILENCE_TIMEOUT), hooks=hooks
        )
        downloader(url, _CountingWriter(output, file, progress), None)


def _explain_failure(error: OSError | ValueError) -> str:
    """Say in a clause why a download failed."""
    import requests  # It is slow to import, and seldom needed.

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server could not be reached or stopped answering"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "it was cut off"
    if isinstance(error, OSError):
        return str(error)
    return "its checksum is wrong"  # That is what pooch raises a ValueError for.


@dataclass
class _CountingWriter:
    """A file for pooch to write to, which counts the bytes that it gets.

    Pooch's own progress bar can't do that: it counts a whole chunk for every read, however short.
    """

    output: BinaryIO
    file: RemoteFile
    progress: Progress
    received: int = 0

    def write(self, content: bytes) -> None:
        """Write some bytes and report the progress, unless the server has sent far too many."""
        self.received += len(content)
        if self.received > 2 * self.file.size + _SPARE_BYTES:
            raise OSError(f"the server sent far more than its {self.file.size:,} bytes")
        self.output.write(content)
        self.progress(self.file.name, min(self.received, self.file.size), self.file.size)

    def flush(self) -> None:
        """Pass everything that was written on to the operating system."""
        self.output.flush()
