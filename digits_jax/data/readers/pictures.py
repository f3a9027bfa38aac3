"""Picture files of any size and mode, as one array."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import concatenated, decoder, refuse_oversize
from digits_jax.data.readers.decoder import Picture, Size, decoded, opened
from digits_jax.threads import in_threads

_KEPT_SIDE, _SHRUNK_SIDE = 128, 64
_SAMPLE = 256
_WORTH_PROCESSES, _LARGEST_SHARE = 2048, 8192  # Pictures.


def common_size(pictures: Sequence[Picture], asked: Sequence[int]) -> Size:
    """`asked`, as height and width. Else the median size, shrunk if it is large or sizes differ."""
    if asked:
        return asked[-1], asked[0]
    sizes = []
    for number in range(0, len(pictures), -(-len(pictures) // _SAMPLE)):
        with opened(pictures[number], number) as picture:
            turned = picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            sizes.append(picture.size[::-1] if turned else picture.size)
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
