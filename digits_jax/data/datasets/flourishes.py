"""Common forms that the data sets nearly lack, made by adding a stroke to a real digit."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from digits_jax.data.dataset import RawSplit
from digits_jax.pictures.style import stroke_width

Points = NDArray[np.complex128]  # Across, and down as the imaginary part.
Flourish = Callable[
    [Points, Generator], tuple[complex, complex]
]  # From the ink to a stroke's ends.

_FINE = 4


def flourished(straight: RawSplit, flagged: RawSplit) -> RawSplit:
    """Short flags and feet on ones, and slashes on zeros. Each split is named for its ones."""
    rng = np.random.default_rng(0)
    plan: list[tuple[RawSplit, int, slice, list[Flourish]]] = [
        (straight, 1, np.s_[::3], [_flag]),
        (straight, 1, np.s_[1::6], [_flag, _foot]),
        (flagged, 1, np.s_[::2], [_foot]),
        (flagged, 0, np.s_[::4], [_slash]),
    ]
    made = [
        (_with(image[..., 0], flourishes, rng), label)
        for split, label, rows, flourishes in plan
        for image in split.images[split.labels == label][rows]
    ]
    images, labels = zip(*made, strict=True)
    return RawSplit(np.array(images), np.array(labels))


def _flag(ink: Points, rng: Generator) -> tuple[complex, complex]:
    top, bottom = ink[ink.imag <= ink.imag.min() + 1].mean(), _base(ink)
    return top, top + (bottom - top) * rng.uniform(0.2, 0.45) * np.exp(1j * rng.uniform(0.5, 1))


def _foot(ink: Points, rng: Generator) -> tuple[complex, complex]:
    left, right = rng.uniform(3, 8, 2) + 1j * rng.normal(0, 0.7, 2)
    return _base(ink) - left, _base(ink) + right


def _slash(ink: Points, rng: Generator) -> tuple[complex, complex]:
    reach = ink.real.std() - 1j * ink.imag.std()
    return ink.mean() - reach * rng.uniform(0.9, 1.4), ink.mean() + reach * rng.uniform(0.9, 1.4)


def _base(ink: Points) -> complex:
    return ink[ink.imag == ink.imag.max()].mean()


def _with(
    image: NDArray[np.uint8], flourishes: list[Flourish], rng: Generator
) -> NDArray[np.uint8]:
    rows, columns = np.nonzero(inked := image > 127)
    pen = round(_FINE * stroke_width(inked) * rng.uniform(0.8, 1.1))
    added = Image.new("L", (_FINE * image.shape[1], _FINE * image.shape[0]))
    for flourish in flourishes:
        ends = _FINE * (np.array(flourish(columns + 1j * rows, rng)) + 0.5 + 0.5j)
        ImageDraw.Draw(added).line(ends.view(float).tolist(), 255, pen)
    both = np.maximum(image, np.asarray(added.reduce(_FINE)))
    off_centre = np.argwhere(both > 127).mean(0) - np.divide(both.shape, 2)
    return np.roll(both, -off_centre.round().astype(int), (0, 1))[..., None]
