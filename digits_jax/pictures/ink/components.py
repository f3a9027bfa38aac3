"""Finding the marks in a map of ink, and leaving out those that aren't writing."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from digits_jax.pictures.ink.paper import Map, peak
from digits_jax.pictures.style import stroke_width

MAX_MARKS = 5000


class Component(NamedTuple):
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    top: int
    left: int
    bottom: int  # Past the last row, as `right` is past the last column.
    right: int
    stroke: float
    pieces: int = 1

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    def joined(self, other: "Component") -> "Component":
        return Component(
            np.append(self.rows, other.rows),
            np.append(self.columns, other.columns),
            min(self.top, other.top),
            min(self.left, other.left),
            max(self.bottom, other.bottom),
            max(self.right, other.right),
            max(self, other, key=lambda mark: len(mark.rows)).stroke,
            self.pieces + other.pieces,
        )


def find_components(ink: Map, grey: NDArray[np.uint8], grain: float) -> list[Component]:
    """Connected ink that is strong somewhere. What isn't writing is wiped from `ink`.

    That may have been the strongest, so it then looks again.
    """
    for _ in range(3):
        if (strongest := peak(ink)) < grain:
            break
        marks = _connected(ink, max(0.3 * strongest, 0.35 * grain), max(0.5 * strongest, grain))
        corners = [mark for mark in marks if _is_a_corner(mark, ink, grey)]
        if not (edges := _edges(marks, ink.shape) + corners):
            return marks
        wiped = np.zeros(ink.shape, bool)
        for mark in edges:
            wiped[mark.rows, mark.columns] = True
        ink[ndimage.maximum_filter(wiped, 3 + max(ink.shape) // 100)] = 0
    return []


def _connected(ink: Map, weak: float, strong: float) -> list[Component]:
    labels, _ = ndimage.label(ink > weak, np.ones((3, 3)))
    if len(numbers := np.unique(labels[ink >= strong])) > MAX_MARKS:
        return []
    boxes, marks = ndimage.find_objects(labels), []
    for number in numbers:
        down, across = boxes[number - 1]
        rows, columns = np.nonzero(own := labels[down, across] == number)
        box = down.start, across.start, down.stop, across.stop
        marks.append(Component(rows + down.start, columns + across.start, *box, stroke_width(own)))
    return marks


def _edges(marks: list[Component], shape: tuple[int, ...]) -> list[Component]:
    """Of the sheet, the desk, a shadow or a form's box: they lie along the picture's border.

    So may a 1 at the end of a line, which is as tall as the digits beside it.
    """
    along = [_lies_along_the_border(mark, *shape) for mark in marks]
    inner = max(
        (m for m, a in zip(marks, along, strict=True) if not a),
        key=lambda m: len(m.rows),
        default=None,
    )

    def in_line(mark: Component) -> bool:
        return (
            inner is not None
            and abs(mark.top - inner.top) + abs(mark.bottom - inner.bottom) < inner.height / 2
            and mark.stroke < 2 * inner.stroke
            and shape[1] > 2 * shape[0]
        )

    return [mark for mark in compress(marks, along) if not in_line(mark)]


def _lies_along_the_border(mark: Component, height: int, width: int) -> bool:
    if min(mark.top, mark.left, height - mark.bottom, width - mark.right) > 0:
        return False
    inset = np.minimum.reduce(
        [mark.rows, height - 1 - mark.rows, mark.columns, width - 1 - mark.columns]
    )
    outline = 2 * len(mark.rows) / mark.stroke
    hugs = np.mean(inset < 0.1 * min(height, width)) > 0.97
    return bool(hugs or np.sum(inset == 0) > 0.35 * outline) and height < 3 * width


def _is_a_corner(mark: Component, ink: Map, grey: NDArray[np.uint8]) -> bool:
    """The tip of something large is narrow too, but much of its outline is not in the picture."""
    if mark.stroke < 4:
        return False
    box = np.s_[max(0, mark.top - 2) : mark.bottom + 2, max(0, mark.left - 2) : mark.right + 2]
    in_ink, in_picture = (ndimage.morphological_gradient(a[box], 3) for a in (ink, grey))
    unseen = in_picture / (grey[box] + 16.0) < in_ink / 3
    return bool(in_ink[unseen].sum() > 0.2 * in_ink.sum())
