"""Normalising the images of the sequence task: from whatever a reader found, to lines."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.ranges import scale_pixels
from digits_jax.errors import DataError, explain_read_errors
from digits_jax.pictures import decoder
from digits_jax.pictures.line_decoder import Line, convert_array_to_line, decode_line
from digits_jax.pictures.pixels import as_images
from digits_jax.pictures.text_lines import Lines, as_object_array
from digits_jax.runtime.progress import Progress
from digits_jax.runtime.threads import map_in_threads

_IMAGES_PER_TASK = 64


def make_lines(
    images: NDArray[Any], height: int, data: ConfigDict, where: str, progress: Progress
) -> Lines:
    """Decode and scale some images, each in its own proportions.

    Args:
        images: An array of images that all have one size. Or an array of objects, each of which is
            an array, a Pillow image, a picture file's path or such a file's content.
        height: The height of the lines.
        data: The user's settings, `config.data`.
        where: The images' name in messages.
        progress: Is told how many images are done.

    Returns:
        A line for each image, with one channel or three.

    Raises:
        DataError: There are no images, or one can't be read or is too wide.
    """
    if len(images) == 0:
        raise DataError(f"{where} holds no images.")
    items = scale_arrays(images, data, where)

    def make_some(start: int) -> list[Line]:
        rows = range(start, min(start + _IMAGES_PER_TASK, len(items)))
        return [_make_line_of_row(items[row], row, height) for row in rows]

    lines: list[Line] = []
    starts = range(0, len(items), _IMAGES_PER_TASK)
    with explain_read_errors(where):
        for some in map_in_threads(make_some, starts, os.cpu_count() or 1):
            lines += some
            progress("decoding", len(lines), len(items))
    return as_object_array(lines)


def name_image(images: NDArray[Any], row: int) -> str:
    """Name one of the images that `make_lines` was given, for a message.

    Args:
        images: The images.
        row: The position of one, counted from 0.

    Returns:
        Its file's name if it has one, and otherwise its row.
    """
    image = images[row]
    return Path(image).name if isinstance(image, str | os.PathLike) else f"row {row + 1}"


def scale_arrays(images: NDArray[Any], data: ConfigDict, where: str) -> list[Any]:
    """Scale those images that are arrays to run from 0 to 255, and put their channels last.

    Args:
        images: Images, as `make_lines` takes them.
        data: The user's settings, `config.data`.
        where: The images' name in messages.

    Returns:
        All the images, each as `make_line` takes it.

    Raises:
        DataError: An array is not an image.
    """
    if images.dtype != object:
        images = as_images(images, where, data.image_shape)
    items = list(images)
    rows = [row for row, item in enumerate(items) if isinstance(item, np.ndarray)]
    if not rows:
        return items

    # One image may happen to be dark, so the range of values is worked out from all of them.
    arrays = [as_images(items[row][None], f"{where}, row {row + 1}")[0] for row in rows]
    values = np.concatenate([array.ravel() for array in arrays])
    scaled, _ = scale_pixels(values, where, data.value_range)
    ends = np.cumsum([array.size for array in arrays])
    for row, array, pixels in zip(rows, arrays, np.split(scaled, ends[:-1]), strict=True):
        items[row] = pixels.reshape(array.shape)
    return items


def make_line(item: Any, height: int) -> tuple[Line, decoder.Size]:
    """Make a line of one image of any kind.

    Args:
        item: One of the images that `scale_arrays` gives.
        height: The line's height.

    Returns:
        The line, and the image's own width and height once it is upright.

    Raises:
        ValueError: The image can't be read, or is too wide.
    """
    if isinstance(item, np.ndarray):
        return convert_array_to_line(item, height), (item.shape[1], item.shape[0])
    if isinstance(item, Image.Image):
        copy = decoder.copy_picture(item)
        return decode_line(copy, height), decoder.read_upright_size(copy)
    if isinstance(item, os.PathLike):
        item = os.fspath(item)
    if not isinstance(item, str | bytes):
        raise ValueError(f"it is a {type(item).__name__}, not an image.")
    with decoder.open_picture(item) as picture:
        decoder.refuse_several_pages(picture)
        size = decoder.read_upright_size(picture)  # Decoding may shrink a large picture.
        return decode_line(picture, height), size


def _make_line_of_row(item: Any, row: int, height: int) -> Line:
    """Make a line of one of many images. An error names the image."""
    name = os.fspath(item) if isinstance(item, os.PathLike) else item
    with decoder.name_picture_in_errors(name, row):
        line, _ = make_line(item, height)
    return line
