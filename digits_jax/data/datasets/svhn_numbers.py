"""`svhn_numbers`: the whole house numbers in SVHN's photos, for a reader.

Each photo is cropped to the box around all its digits, grown by 30%, as Goodfellow et al. (2013)
did. The data is by Netzer et al. (2011), and is for non-commercial use only.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets import digit_struct, line_cache
from digits_jax.data.datasets.digit_struct import Photo
from digits_jax.data.datasets.svhn_photos import fetch_photos
from digits_jax.errors import explain_read_errors
from digits_jax.pictures import decoder, line_decoder, text_lines
from digits_jax.runtime.progress import Progress
from digits_jax.runtime.threads import map_in_threads

MARGIN = 0.15  # The box grows by this share of its width or height, on each side.

_MIN_CROP_HEIGHT = 4  # In pixels. No digit fits in less.
_PHOTOS_PER_TASK = 64
# The code in these files decides what the lines are. A change to any of them renews the cache.
_CODE_FILES = (
    __file__,
    digit_struct.__file__,
    decoder.__file__,
    line_decoder.__file__,
    text_lines.__file__,
)


def load_splits(progress: Progress, height: int) -> dict[str, RawSplit]:
    """Load SVHN's own training and test photos as lines. They are cached for each height.

    Args:
        progress: Is told how far any download, unpacking and decoding have come.
        height: The height of the lines.

    Returns:
        The splits "train" and "test", whose labels are strings.

    Raises:
        DataError: A file can't be downloaded, unpacked or read.
    """
    splits = {}
    for name, folder in fetch_photos(progress).items():
        cache = folder.with_name(f"{name}_lines_{height}.npz")
        make = partial(_crop_photos, folder, height, progress)
        splits[name] = line_cache.load_or_make(cache, _make_cache_key(folder, height), make)
    return splits


def _make_cache_key(folder: Path, height: int) -> str:
    """Describe what a split's lines are made from: its file of labels, and the code that crops."""
    labels = (folder / digit_struct.FILE_NAME).stat()
    code = hashlib.sha256(b"".join(Path(file).read_bytes() for file in _CODE_FILES))
    return f"{labels.st_size} {labels.st_mtime_ns} {height} {MARGIN} {code.hexdigest()}"


def _crop_photos(folder: Path, height: int, progress: Progress) -> RawSplit:
    """Make a line of each photo. Other threads decode while this one reads the boxes."""

    def crop_some(photos: list[Photo]) -> list[tuple[line_decoder.Line, str]]:
        return [(_crop_photo(folder, photo, height), photo.number) for photo in photos]

    photos = digit_struct.read_digit_struct(folder / digit_struct.FILE_NAME, progress)
    pairs = []
    for some in map_in_threads(crop_some, _take_in_groups(photos), os.cpu_count() or 1):
        pairs += some
    lines, numbers = zip(*pairs, strict=True)
    return RawSplit(text_lines.as_object_array(lines), np.array(numbers, str))


def _take_in_groups(photos: Iterable[Photo]) -> Iterator[list[Photo]]:
    """Yield the photos a few at a time, since handing each to a thread alone would be slow."""
    remaining = iter(photos)
    return iter(lambda: list(islice(remaining, _PHOTOS_PER_TASK)), [])


def _crop_photo(folder: Path, photo: Photo, height: int) -> line_decoder.Line:
    """Make a line of the part of one photo that shows its number."""
    path = folder / photo.name
    with explain_read_errors(path), decoder.open_picture(str(path)) as picture:
        crop = picture.crop(_choose_crop(photo.boxes, picture.size))
        return line_decoder.decode_line(crop, height)


def _choose_crop(boxes: NDArray[np.float64], size: decoder.Size) -> tuple[int, int, int, int]:
    """Give the left, top, right and bottom of the grown box around all the digits."""
    top_left = boxes[:, :2].min(axis=0)
    bottom_right = (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    margin = MARGIN * (bottom_right - top_left)
    corners = np.array([top_left - margin, bottom_right + margin]).round().clip(0, size)
    left, top, right, bottom = map(int, corners.ravel().tolist())
    if right <= left or bottom - top < _MIN_CROP_HEIGHT:
        return (0, 0, *size)  # The boxes miss the photo, so the number may be anywhere in it.
    return left, top, right, bottom
