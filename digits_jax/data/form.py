"""What a model's training images look like, so that other pictures can be made to look so."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.pixels import Pixels

_SAMPLE = 256
_NEAR = 20  # Grey levels.


class Ink(NamedTuple):
    """One mark on a plain ground. Each figure is a median over images."""

    ground: tuple[float, ...]  # A level for each channel.
    colour: tuple[float, ...]
    size: float  # The mark's longer side, as a share of the image's shorter one.
    stroke: float  # Its width, as a share of the mark's longer side.
    off_centre: float  # Of its mass, as a share of the image.


class Form(NamedTuple):
    shape: tuple[int, ...]
    ink: Ink | None  # None for photographs, such as SVHN's.

    @classmethod
    def of(cls, images: Pixels) -> "Form":
        return cls(images.shape[1:], _ink(images[:: -(-len(images) // _SAMPLE)].astype(np.float32)))

    def fits(self, images: Pixels) -> bool:
        """Whether the images, taken together, have this form already."""
        if images.shape[1:] != self.shape:
            return False
        if (ink := self.ink) is None:
            return True
        return (other := Form.of(images).ink) is not None and bool(
            np.allclose(other.ground, ink.ground, atol=_NEAR)
            and 0.85 < other.size / ink.size < 1.15
            and 0.5 < other.stroke / ink.stroke < 2
            and other.off_centre < ink.off_centre + 0.05
        )

    def inverted(self, images: Pixels) -> NDArray[np.intp]:
        """The rows that have a plain ground towards the ink's colour, and a mark the other way."""
        if self.ink is None:
            return np.zeros(0, np.intp)
        ground, way = np.array([self.ink.ground]), np.subtract(self.ink.colour, self.ink.ground)

        def inkiness(pixels: NDArray[Any]) -> NDArray[Any]:
            return (pixels.reshape(-1, len(way)) - ground) @ way / (way @ way)

        rows = np.flatnonzero(inkiness(images[:, 0, 0]) > 0.25)
        edges = border(images[rows])
        edges = inkiness(edges).reshape(edges.shape[:2])
        marked = inkiness(images[rows].mean((1, 2))) < edges.mean(1)
        return rows[marked & (np.mean(edges > 0.25, 1) > 0.95)]


def border(images: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], 1)


def stroke_width(marks: NDArray[np.bool_]) -> Any:
    """Twice the area over the perimeter, along the last two axes."""
    edges = sum(np.diff(marks, 1, axis, False, False).sum((-2, -1)) for axis in (-2, -1))
    return 2 * marks.sum((-2, -1)) / np.maximum(edges * np.pi / 4, 1)  # Stairs overstate a slope.


def _ink(images: NDArray[np.float32]) -> Ink | None:
    count, height, width, channels = images.shape
    ground = np.median(edge := border(images), (0, 1))
    if np.mean(abs(edge - ground).max(2) < _NEAR) < 0.6:
        return None
    strength = abs(images - ground).max(3)
    peaks = strength.max((1, 2))
    if np.median(peaks) < _NEAR:
        return None
    images, strength, peaks = (array[peaks >= _NEAR] for array in (images, strength, peaks))
    count, marks = len(peaks), strength > peaks[:, None, None] / 2
    strongest = images.reshape(count, -1, channels)[
        range(count), strength.reshape(count, -1).argmax(1)
    ]
    sides, offsets = [], []
    for axis, side in ((2, height), (1, width)):
        mass = marks.sum(axis)
        sides.append(side - (mass > 0).argmax(1) - (mass[:, ::-1] > 0).argmax(1))
        offsets.append(abs(mass @ (np.arange(side) + 0.5) / mass.sum(1) / side - 0.5))
    longer = np.maximum(*sides)
    return Ink(
        tuple(ground.tolist()),
        tuple(np.median(strongest, 0).tolist()),
        min(1.0, float(np.median(longer)) / min(height, width)),
        float(np.median(stroke_width(marks) / longer)),
        float(np.median(np.maximum(*offsets))),
    )
