"""Opens files that may be compressed with gzip, and reads lines of text from them safely."""

import gzip
import io
from pathlib import Path

_GZIP_START = b"\x1f\x8b"  # Every gzip file starts with these two bytes.
_MAX_LINE_MIB = 4
_MAX_LINE_CHARACTERS = _MAX_LINE_MIB * 2**20


def open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    """Open a file to read its bytes, decompressing them if the file is compressed.

    The file's content decides, not its name: a browser may unpack a download and keep the `.gz`.

    Args:
        path: The file.

    Returns:
        The open file, which the caller must close.
    """
    with path.open("rb") as file:
        is_compressed = file.read(len(_GZIP_START)) == _GZIP_START
    return gzip.open(path) if is_compressed else path.open("rb")


def open_text(path: Path) -> io.TextIOWrapper:
    """Open a file, which may be compressed, to read it as UTF-8 text.

    Args:
        path: The file.

    Returns:
        The open file, which the caller must close. Bytes that aren't valid UTF-8 are read as a
        placeholder character.
    """
    # "utf-8-sig" skips the invisible byte order mark that Excel puts at the start of a file.
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig", errors="replace")


def read_line(file: io.TextIOWrapper) -> str:
    """Read up to the end of the current line, unless the line is unreasonably long.

    Args:
        file: An open text file.

    Returns:
        The text with its newline, or an empty string at the end of the file.

    Raises:
        ValueError: The line is longer than the limit.
    """
    line = file.readline(_MAX_LINE_CHARACTERS)
    if len(line) == _MAX_LINE_CHARACTERS:
        raise ValueError(f"it has a line of over {_MAX_LINE_MIB} MiB.")
    return line
