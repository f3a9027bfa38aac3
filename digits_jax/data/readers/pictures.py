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
from digits_jax.data.readers import concatenated, decoder, refuse_oversize
from digits_jax.data.readers.decoder import Picture, Size, decoded, named, opened, upright_size
from digits_jax.threads import in_threads

# Kinds that can't be decoded are here too, so that they are refused and not passed over.
ENDING = r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgpn]m|hei[cf]|avif)$"
_KEPT_SIDE, _SHRUNK_SIDE = 128, 64
_SAMPLE = 256
_WORTH_PROCESSES, _LARGEST_SHARE = 2048, 8192  # Pictures.


def under(folder: Path) -> list[PurePosixPath]:
    """The pictures at any depth, in natural order."""
    return sorted(_walk(folder, PurePosixPath(), set()), key=_naturally)


def common_size(pictures: Sequence[Picture], asked: Sequence[int]) -> Size:
    """`asked`, as height and width. Else the median size, shrunk if it is large or sizes differ."""
    if asked:
        return asked[-1], asked[0]
    sizes = []
    for number in range(0, len(pictures), -(-len(pictures) // _SAMPLE)):
        with named(pictures[number], number), opened(pictures[number]) as picture:
            sizes.append(upright_size(picture))
    median = np.median(sizes, axis=0)
    if len(set(sizes)) > 1 or median.max() > _KEPT_SIDE:
        median *= min(1, _SHRUNK_SIDE / median.max())
    width, height = (max(1, round(side)) for side in median)
    return width, height


def decode(pictures: Sequence[Picture], size: Size, first_row: int = 0) -> NDArray[np.uint8]:
    """On every core. The result is grey if every picture is.

    A small picture's time is Python's own, which threads can't share, so many go to processes.
    """
    refuse_oversize(len(pictures) * size[0] * size[1] * 3)
    cores, many = os.cpu_count() or 1, len(pictures) >= _WORTH_PROCESSES
    share = -(-len(pictures) // cores)
    share = min(max(share, _WORTH_PROCESSES // 4), _LARGEST_SHARE) if many else 8

    def part(start: int) -> RawSplit:
        run = _in_a_process if many else decoded
        return RawSplit(run(pictures[start : start + share], size, first_row + start), None)

    return concatenated(list(in_threads(part, range(0, len(pictures), share), cores))).images


def _in_a_process(pictures: Sequence[Picture], size: Size, first_row: int) -> NDArray[np.uint8]:
    """Not through `multiprocessing`, whose workers would import JAX and run the user's script."""
    given = [base64.b64encode(p).decode() if isinstance(p, bytes) else p for p in pictures]
    request = json.dumps([given, isinstance(pictures[0], bytes), size, first_row]).encode()
    command = [sys.executable, "-P", "-Wignore", "-Xutf8", decoder.__file__]
    done = subprocess.run(command, input=request, capture_output=True, check=False)
    if done.returncode:
        raise ValueError(
            done.stderr.decode(errors="replace").strip()[-450:] or "a decoder crashed."
        )
    return np.frombuffer(done.stdout, np.uint8).reshape(len(pictures), size[1], size[0], -1)


def _walk(folder: Path, prefix: PurePosixPath, above: set[Path]) -> Iterator[PurePosixPath]:
    """Links are followed, but not in circles."""
    above = above | {folder.resolve()}
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not is_hidden(entry.name)):
            if entry.is_dir() and Path(entry).resolve() not in above:
                yield from _walk(Path(entry), prefix / entry.name, above)
            elif re.search(ENDING, entry.name.lower()):
                yield prefix / entry.name


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _naturally(name: PurePosixPath) -> tuple[str, str]:
    """2.png comes before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name)), str(name)
