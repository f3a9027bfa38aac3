"""Pictures of what a model was shown."""

from collections.abc import Sequence
from itertools import count, groupby
from pathlib import Path

import numpy as np
from PIL import Image

from digits_jax.errors import DigitsError
from digits_jax.inference.readings import Digit, Reading
from digits_jax.pictures.pixels import convert_to_shape

_ACROSS, _MOST_ROWS = 20, 400  # Of a table's images.
_SIDE = 112


def save_seen(readings: Sequence[Reading], folder: Path) -> None:
    """A PNG for each file or page that has digits, named after it. None is overwritten."""
    for (file, _), group in groupby(readings, lambda reading: (reading.file, reading.page)):
        first, *others = group
        digits = [digit for reading in (first, *others) for digit in reading.digits]
        if first.row:
            lines = [
                digits[n : n + _ACROSS] for n in range(0, min(len(digits), _MOST_ROWS), _ACROSS)
            ]
        else:
            lines = [list(line) for _, line in groupby(digits, lambda digit: digit.line)]
        if not lines:
            continue
        names = (
            folder / f"{Path(file or 'array').stem}-seen{f'-{n}' * (n > 1)}.png" for n in count(1)
        )
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _sheet(lines).save(next(name for name in names if not name.exists()))
        except OSError as error:
            raise DigitsError(f"Can't write to {folder}: {error.strerror}.") from error


def _sheet(lines: list[list[Digit]]) -> Image.Image:
    height, width, _ = lines[0][0].seen.shape
    zoom = max(1, _SIDE // max(height, width))
    sheet = np.full((len(lines), height + 1, max(map(len, lines)), width + 1, 3), 128, np.uint8)
    for row, line in enumerate(lines):
        images = convert_to_shape(
            np.array([digit.seen for digit in line], np.float32), (height, width, 3)
        )
        sheet[row, :height, : len(line), :width] = images.swapaxes(0, 1)
    pixels = sheet.reshape(len(lines) * (height + 1), -1, 3)[:-1, :-1]
    return Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1))
