"""Lists the files in a folder, and tells pictures from other files by their names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PICTURE_ENDINGS = (
    r"\.(a?png|jpe?g|jpe|jfif|jp2|j2[kc]|jp[fx]|bmp|gif|tiff?|webp|p[bgpn]m|pcx|tga)$"
)
# These are pictures too, but they can't be decoded.
_UNSUPPORTED_ENDINGS = r"\.(hei[cf]|avif|jxl|pdf|svg|psd|dng|cr[23]|nef|arw|ico|dcm)$"
_NOTE_NAMES = (
    r"(readme|licen[cs]e|notice)\b.*|.*\.(txt|md|rst|json|ya?ml|html?|ini|db|log|py|ipynb|sh)"
)
_PADDED_NUMBER_LENGTH = 20


def list_pictures(folder: Path) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    """List the pictures in a folder and in all its subfolders.

    A picture in an unsupported format, such as HEIC, is listed too if other pictures are beside it
    or the folder has no others. Decoding then refuses it by name, so it isn't silently left out.

    Args:
        folder: The folder to search.

    Returns:
        The pictures, and the other files that may be data. The paths are relative to `folder`, and
        are sorted so that `2.png` comes before `10.png`.
    """
    files = sorted(walk_files(folder), key=_make_sort_key)
    folders_with_pictures = {file.parts[:-1] for file in files if is_picture(file.name)}
    pictures = []
    other_files = []
    for file in files:
        if is_picture(file.name):
            pictures.append(file)
            continue
        is_unsupported_picture = re.search(_UNSUPPORTED_ENDINGS, file.name.lower()) is not None
        is_among_pictures = file.parts[:-1] in folders_with_pictures
        if is_unsupported_picture and (is_among_pictures or not folders_with_pictures):
            pictures.append(file)
        elif not is_note(file.name):
            other_files.append(file)
    return pictures, other_files


def walk_files(folder: Path) -> Iterator[PurePosixPath]:
    """Go through every file in a folder and its subfolders, except hidden ones.

    Args:
        folder: The folder to search. Links to other folders are followed.

    Returns:
        An iterator over the files' paths relative to `folder`, in no particular order.
    """
    return _walk(folder, prefix=PurePosixPath(), visited=set())


def is_picture(name: str) -> bool:
    """Tell whether a file is a picture that can be decoded.

    Args:
        name: The file's name.

    Returns:
        True if it has an ending such as `.png` or `.JPG`.
    """
    return re.search(_PICTURE_ENDINGS, name.lower()) is not None


def is_note(name: str) -> bool:
    """Tell whether a file is one that people keep beside their data, and not data itself.

    Args:
        name: The file's name.

    Returns:
        True for a README, a licence, a script, a log and the like.
    """
    return re.fullmatch(_NOTE_NAMES, name.lower()) is not None


def is_hidden(name: str) -> bool:
    """Tell whether a file or folder is one that the user doesn't normally see.

    Args:
        name: Its name.

    Returns:
        True if the name starts with a dot, or is that of the folder which macOS adds to zip files.
    """
    return name.startswith((".", "__MACOSX"))


def _walk(folder: Path, prefix: PurePosixPath, visited: set[Path]) -> Iterator[PurePosixPath]:
    """Yield the files under `folder`, each with `prefix` before its path."""
    # `visited` holds the folders on the way here. Following a link to one would never end.
    visited = visited | {folder.resolve()}
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if not entry.is_dir():
                yield prefix / entry.name
            elif Path(entry).resolve() not in visited:
                yield from _walk(Path(entry), prefix / entry.name, visited)


def _make_sort_key(file: PurePosixPath) -> tuple[str, str]:
    """Pad the numbers in a path with zeros, so that `2.png` sorts before `10.png`."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(_PADDED_NUMBER_LENGTH), str(file))
    return padded, str(file)  # The path itself breaks the tie between `2.png` and `02.png`.
