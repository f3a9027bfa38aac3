"""Finding picture files of any size and mode, and decoding them to one array."""

import base64
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import concatenated, refuse_oversize
from digits_jax.pictures import decoder
from digits_jax.pictures.decoder import Picture, Size, decoded, named, opened, upright_size
from digits_jax.pictures.files import PictureFiles
from digits_jax.runtime.threads import in_threads

ENDING = r"\.(a?png|jpe?g|jpe|jfif|jp2|j2[kc]|jp[fx]|bmp|gif|tiff?|webp|p[bgpn]m|pcx|tga)$"
# These can't be decoded. Among other pictures they are refused by name, and not passed over.
_UNREADABLE = r"\.(hei[cf]|avif|jxl|pdf|svg|psd|dng|cr[23]|nef|arw|ico|dcm)$"
_NOTES = r"(readme|licen[cs]e|notice)\b.*|.*\.(txt|md|rst|json|ya?ml|html?|ini|db|log|py|ipynb|sh)"
KEPT_SIDE, _SHRUNK_SIDE = 128, 64
_SAMPLE = 256
_WORTH_PROCESSES, _LARGEST_SHARE = 2048, 8192  # Pictures.


def under(folder: Path) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    """The pictures at any depth, and the other files that may be data, each in natural order."""
    names = sorted(files_under(folder), key=_naturally)
    with_pictures = {name.parts[:-1] for name in names if is_picture(name.name)}
    pictures, others = [], []
    for name in names:
        if is_picture(name.name) or (
            re.search(_UNREADABLE, name.name.lower())
            and (not with_pictures or name.parts[:-1] in with_pictures)
        ):
            pictures.append(name)
        elif not is_note(name.name):
            others.append(name)
    return pictures, others


def is_picture(name: str) -> bool:
    """Whether a file's ending is that of a picture that can be decoded."""
    return re.search(ENDING, name.lower()) is not None


def is_note(name: str) -> bool:
    """Whether a file is one that people keep beside data, such as a README."""
    return re.fullmatch(_NOTES, name.lower()) is not None


def common_size(pictures: Sequence[Picture], asked: Sequence[int]) -> Size:
    """`asked`, as height and width. Else the median size, shrunk if it is large or sizes differ."""
    if asked:
        return asked[-1], asked[0]
    sizes = []
    for number in range(0, len(pictures), -(-len(pictures) // _SAMPLE)):
        with named(pictures[number], number), opened(pictures[number]) as picture:
            sizes.append(upright_size(picture))
    median = np.median(sizes, axis=0)
    if len(set(sizes)) > 1 or median.max() > KEPT_SIDE:
        median *= min(1, _SHRUNK_SIDE / median.max())
    width, height = (max(1, round(side)) for side in median)
    return width, height


def decode(pictures: Sequence[Picture], size: Size, first_row: int = 0) -> RawSplit:
    """The pictures as a split with no labels, on every core. It is grey if every picture is.

    A small picture's time is Python's own, which threads can't share, so many go to processes.
    """
    refuse_oversize(len(pictures) * size[0] * size[1] * 3)
    cores, many = os.cpu_count() or 1, len(pictures) >= _WORTH_PROCESSES
    share = -(-len(pictures) // cores)
    share = min(max(share, _WORTH_PROCESSES // 4), _LARGEST_SHARE) if many else 8

    def part(start: int) -> RawSplit:
        run = _in_a_process if many else decoded
        sources = pictures[start : start + share]
        images, sizes = run(sources, size, first_row + start)
        return RawSplit(images, None, pictures=PictureFiles(np.array(sources, object), sizes))

    return concatenated(list(in_threads(part, range(0, len(pictures), share), cores)))


def _in_a_process(
    pictures: Sequence[Picture], size: Size, first_row: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Not through `multiprocessing`, whose workers would import JAX and run the user's script."""
    given = [base64.b64encode(p).decode() if isinstance(p, bytes) else p for p in pictures]
    request = json.dumps([given, isinstance(pictures[0], bytes), size, first_row]).encode()
    command = [sys.executable, "-P", "-Wignore", "-Xutf8", decoder.__file__]
    done = subprocess.run(command, input=request, capture_output=True, check=False)
    if done.returncode:
        raise ValueError(
            done.stderr.decode(errors="replace").strip()[-450:] or "a decoder crashed."
        )
    sizes = np.frombuffer(done.stdout, np.int32, 2 * len(pictures)).reshape(-1, 2)
    pixels = np.frombuffer(done.stdout, np.uint8, offset=sizes.nbytes)
    return pixels.reshape(len(pictures), size[1], size[0], -1), sizes


def files_under(folder: Path) -> Iterator[PurePosixPath]:
    """Every file at any depth that isn't hidden, in no order."""
    return _walk(folder, PurePosixPath(), set())


def _walk(folder: Path, prefix: PurePosixPath, above: set[Path]) -> Iterator[PurePosixPath]:
    """Links are followed, but not in circles."""
    above = above | {folder.resolve()}
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not is_hidden(entry.name)):
            if entry.is_dir() and Path(entry).resolve() not in above:
                yield from _walk(Path(entry), prefix / entry.name, above)
            elif not entry.is_dir():
                yield prefix / entry.name


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _naturally(name: PurePosixPath) -> tuple[str, str]:
    """2.png comes before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name)), str(name)
