"""Saving pictures of what a model was shown, for `digits-jax predict --save-seen`.

Before a model reads a photo, each digit is cut out and redrawn to look like the training images.
A reader is shown the whole picture, scaled to its height.
When a prediction is wrong, these pictures show whether that step or the model was at fault.
"""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from digits_jax.errors import DigitsError
from digits_jax.inference.readings import Digit, Reading
from digits_jax.pictures.pixels import Pixels
from digits_jax.report.image_grid import make_image_grid

# A table, such as a CSV file, has an image in each row. Only the first ones are shown.
_MAX_TABLE_IMAGES = 400
_TABLE_IMAGES_PER_LINE = 20

_ENLARGED_SIZE = 112  # A small image is enlarged to at most this many pixels on its longer side.
_GAP = 1  # The space between images, in pixels before they are enlarged.
_MID_GREY = 128  # The gaps have this colour, which shows against both black and white images.


def save_model_inputs(readings: Sequence[Reading], folder: Path) -> None:
    """Save a PNG of the model's inputs for each file, or page of a file, in which it found digits.

    The picture for photo.jpg is named photo-seen.png. No file is overwritten: if that name is
    taken, it is photo-seen-2.png, and so on.

    Args:
        readings: What the model read, as `Predictor.read` returns it.
        folder: Where to save the pictures. It is created if necessary.

    Raises:
        DigitsError: The folder can't be written to.
    """
    for (file, _), page_readings in groupby(readings, lambda each: (each.file, each.page)):
        lines = _arrange_in_lines(list(page_readings))
        if not lines:
            continue
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _draw_lines(lines).save(_choose_unused_path(folder, file))
        except OSError as error:
            raise DigitsError(f"Can't write to {folder}: {error.strerror}.") from error


def _arrange_in_lines(readings: list[Reading]) -> list[list[Pixels]]:
    """Arrange a picture's digits in the lines that it has, or a table's in lines of 20."""
    whole_lines = [[reading.seen] for reading in readings if reading.seen is not None]
    if whole_lines:  # A reader's inputs go one below another.
        return whole_lines[:_MAX_TABLE_IMAGES]
    digits: list[Digit] = []
    for reading in readings:
        digits.extend(reading.digits)
    is_table = readings[0].row is not None
    if is_table:
        images = [digit.seen for digit in digits[:_MAX_TABLE_IMAGES]]
        starts = range(0, len(images), _TABLE_IMAGES_PER_LINE)
        return [images[start : start + _TABLE_IMAGES_PER_LINE] for start in starts]
    lines = groupby(digits, lambda digit: digit.line)
    return [[digit.seen for digit in line] for _, line in lines]


def _draw_lines(lines: list[list[Pixels]]) -> Image.Image:
    """Draw the model's inputs in a grid, enlarged so that their pixels can be seen."""
    rows = [np.array(line) for line in lines]
    height = rows[0].shape[1]
    width = max(row.shape[2] for row in rows)
    grid = make_image_grid(rows, height + _GAP, width + _GAP, _MID_GREY)
    grid = grid[:-_GAP, :-_GAP]  # The last row and column need no gap after them.
    zoom = max(1, _ENLARGED_SIZE // max(height, width))
    return Image.fromarray(grid.repeat(zoom, axis=0).repeat(zoom, axis=1))


def _choose_unused_path(folder: Path, input_file: str | None) -> Path:
    """Name a new PNG after the file that was read, or "array" if the input was not a file."""
    stem = Path(input_file or "array").stem
    path = folder / f"{stem}-seen.png"
    number = 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-seen-{number}.png"
    return path
