"""Decodes many picture files, of any sizes, into one array of images of the same size.

To *decode* a picture is to turn a file such as a PNG or a JPEG into an array of pixels. Here, a
picture is given as a file's path or as a file's content, and a size is (width, height). The module
`digits_jax.pictures.decoder` decodes each picture. This one shares that work among the cores.
"""

import base64
import json
import math
import os
import subprocess
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.concatenation import concatenate_raw_splits
from digits_jax.data.readers.limits import check_size
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures import decoder
from digits_jax.pictures.decoder import (
    Picture,
    Size,
    decode_pictures,
    name_picture_in_errors,
    open_picture,
    read_upright_size,
)
from digits_jax.pictures.files import PictureFiles
from digits_jax.runtime.threads import map_in_threads

# Pictures that all have the same size keep it, if its longer side has at most this many pixels.
MAX_KEPT_SIDE = 128
_MAX_RESIZED_SIDE = 64  # Other pictures are resized so that their longer side is at most this.
_MAX_PICTURES_MEASURED = 256

# With fewer pictures than this, starting other processes takes more time than it saves.
_MIN_PICTURES_FOR_PROCESSES = 2048
_MAX_PICTURES_PER_PROCESS = 8192
_PICTURES_PER_THREAD_TASK = 8
_COLOUR_CHANNELS = 3
_MAX_ERROR_CHARACTERS = 450


def choose_common_size(pictures: Sequence[Picture], requested: Sequence[int]) -> Size:
    """Choose the one size that a data set's pictures are all brought to.

    Args:
        pictures: The pictures. Only an evenly spaced sample of them is opened.
        requested: `config.data.picture_size`: (height, width), one side of a square, or empty.

    Returns:
        The width and height. Unless a size is requested, this is the pictures' median size, which
        is made smaller if it is large or if their sizes differ.

    Raises:
        ValueError: A picture can't be opened.
    """
    if requested:
        return requested[-1], requested[0]
    sizes = []
    for row in sample_evenly(range(len(pictures)), _MAX_PICTURES_MEASURED):
        with name_picture_in_errors(pictures[row], row), open_picture(pictures[row]) as image:
            sizes.append(read_upright_size(image))
    median = np.median(sizes, axis=0)
    if len(set(sizes)) > 1 or median.max() > MAX_KEPT_SIDE:
        median *= min(1, _MAX_RESIZED_SIDE / median.max())
    width, height = median
    return max(1, round(width)), max(1, round(height))


def read_pictures(pictures: Sequence[Picture], size: Size, first_row: int = 0) -> RawSplit:
    """Decode pictures and bring them to one size, using every core.

    Args:
        pictures: The pictures, either all as paths or all as the contents of files.
        size: The width and height to bring them to.
        first_row: If the pictures come from a table, the row of the first one, counted from 0.
            An error message uses it to say which row is bad.

    Returns:
        A split with no labels, whose images have the shape (height, width, channels). There is
        one channel if every picture is grey, and otherwise there are three.

    Raises:
        ValueError: A picture can't be decoded, or the images would take too much memory.
    """
    width, height = size
    check_size(len(pictures) * width * height * _COLOUR_CHANNELS)
    num_cores = os.cpu_count() or 1
    # A small picture's time goes on Python code, and only one thread can run that at a time. So if
    # there are many pictures, each thread hands its chunk of them to a separate process.
    use_processes = len(pictures) >= _MIN_PICTURES_FOR_PROCESSES
    if use_processes:
        chunk_size = math.ceil(len(pictures) / num_cores)
        chunk_size = max(chunk_size, _MIN_PICTURES_FOR_PROCESSES // 4)
        chunk_size = min(chunk_size, _MAX_PICTURES_PER_PROCESS)
    else:
        chunk_size = _PICTURES_PER_THREAD_TASK

    def decode_chunk(start: int) -> RawSplit:
        """Decode the chunk of pictures that begins at `start`."""
        chunk = pictures[start : start + chunk_size]
        if use_processes:
            images, original_sizes = _decode_in_process(chunk, size, first_row + start)
        else:
            images, original_sizes = decode_pictures(chunk, size, first_row + start)
        files = PictureFiles(np.array(chunk, object), original_sizes)
        return RawSplit(images, None, pictures=files)

    starts = range(0, len(pictures), chunk_size)
    return concatenate_raw_splits(list(map_in_threads(decode_chunk, starts, num_cores)))


def _decode_in_process(
    pictures: Sequence[Picture], size: Size, first_row: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Run the decoder as a script, and return the images and the pictures' original sizes."""
    # The script reads its request as JSON, which can hold a file's content only as base64 text.
    are_contents = isinstance(pictures[0], bytes)
    texts = [
        base64.b64encode(picture).decode() if isinstance(picture, bytes) else picture
        for picture in pictures
    ]
    request = json.dumps([texts, are_contents, size, first_row]).encode()

    # The workers of `multiprocessing` would import JAX and run the user's script again, so it isn't
    # used. -P stops the script from importing its neighbours by mistake, -Wignore keeps warnings
    # out of its error messages, and -Xutf8 makes it use UTF-8 on every system.
    command = [sys.executable, "-P", "-Wignore", "-Xutf8", decoder.__file__]
    process = subprocess.run(command, input=request, capture_output=True, check=False)
    if process.returncode != 0:
        message = process.stderr.decode(errors="replace").strip()
        raise ValueError(message[-_MAX_ERROR_CHARACTERS:] or "a decoder crashed.")

    # The script writes each picture's original width and height, and then all the pixels.
    original_sizes = np.frombuffer(process.stdout, np.int32, 2 * len(pictures)).reshape(-1, 2)
    pixels = np.frombuffer(process.stdout, np.uint8, offset=original_sizes.nbytes)
    width, height = size
    return pixels.reshape(len(pictures), height, width, -1), original_sizes
