"""Taking out the printed lines of ruled and squared paper."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from digits_jax.pictures.ink.layout import SHORTEST
from digits_jax.pictures.ink.paper import Map, peak
from digits_jax.pictures.style import stroke_width

_SIDE = 200  # Lines are sought at this size, where a slightly bent one is straight.
_COARSE = 6  # In cells of so many pixels, the gaps between digits may close.


def remove_ruled_lines(ink: Map, floor: float) -> Map:
    """A rule runs straight through most of the picture. So may a tightly cropped digit's stroke,
    so one as dark as the writing must also go from edge to edge, and be one of several or lie
    along a wide picture.
    """
    cell = -(-max(ink.shape) // _SIDE)
    coarse, strongest = _max_pooled(ink, cell), peak(ink)
    floor = float(np.clip(floor, strongest / 8, strongest / 4))
    across, down = _line_levels(coarse, floor), _line_levels(coarse.T, floor).transpose(0, 2, 1)
    count = sum(ndimage.label(levels[1] > floor)[1] for levels in (across, down))
    for levels, lone in ((across, ink.shape[1] > 2 * ink.shape[0]), (down, False)):
        faint = np.where(levels[0] < 0.6 * strongest, levels[0], 0)
        level = np.maximum(faint, levels[1] * (lone or count >= 4))
        if level.any():
            level = level.repeat(cell, 0).repeat(cell, 1)
            level = level[: len(ink), : ink.shape[1]]
            if not _is_writing(ink, level, strongest, cell):
                ink = _erased(ink, level, floor, cell, levels is across)
    return ink


def _is_writing(ink: Map, level: Map, strongest: float, cell: int) -> bool:
    """Seen coarsely, a very long line of digits is a rule too. Up close it is many small marks."""
    if cell < _COARSE:
        return False
    labels, count = ndimage.label(ink > strongest / 3, np.ones((3, 3)))
    boxes = ndimage.find_objects(labels)
    heights, widths = np.array([[side.stop - side.start for side in box] for box in boxes]).T
    digit_shaped = (heights >= SHORTEST) & (heights > widths / 3) & (heights < max(ink.shape) / 20)
    on_the_line = np.bincount(labels[level > 0], minlength=count + 1)[1:]
    return bool(on_the_line[digit_shaped].sum() > 0.8 * on_the_line.sum())


def _max_pooled(ink: Map, cell: int) -> Map:
    for axis in (0, 1):
        ink = np.maximum.reduceat(ink, range(0, ink.shape[axis], cell), axis)
    return ink


def _line_levels(ink: Map, floor: float) -> NDArray[np.float32]:
    """At each pixel, what a nearly level line through it reaches for 70% and 90% of its way."""
    height, width = ink.shape
    levels = np.zeros((2, height, width), np.float32)
    marks = ndimage.find_objects(ndimage.label(ink > floor, np.ones((3, 3)))[0])
    if width < 48 or all(box[1].stop - box[1].start < 0.7 * width for box in marks):
        return levels
    # Rules are thin. What is thick may hide one, so it counts neither way, as beyond the border.
    ink = np.where(ndimage.grey_opening(ink, (max(ink.shape) // 20 | 1, 1)) > floor, np.inf, ink)
    reach, columns = width // 8 + 1, np.arange(width)
    widened = ndimage.maximum_filter1d(ink, 3, 0)
    widened = np.pad(widened, ((2 * reach, 2 * reach), (0, 0)), constant_values=np.inf)
    found = np.zeros((2, *widened.shape), np.float32)
    middles = np.arange(reach, height + 3 * reach)[:, None]
    for slope in np.linspace(-0.25, 0.25, width // 4 | 1):
        rows = middles + np.rint(slope * (columns - width / 2)).astype(int)
        lines = widened[rows, columns]
        lengths, gaps = np.isfinite(lines).sum(1), (lines <= floor).sum(1)
        for line in np.flatnonzero((lengths > width / 2) & (gaps < 0.3 * lengths)):
            ranks = [int(share * lengths[line]) for share in (0.3, 0.1)]
            reached = np.sort(lines[line])[ranks, None]
            place = slice(None), rows[line], columns
            found[place] = np.maximum(found[place], np.where(reached > floor, reached, 0))
    return found[:, 2 * reach : 2 * reach + height]


def _erased(ink: Map, level: Map, floor: float, cell: int, level_lines: bool) -> Map:
    """Where a stroke crosses a line, it is what lies on both sides. Along a line, it is thicker."""
    kept = np.where((level > 0) & (ink < 1.5 * level + floor), 0, ink)
    thick = 2 * round(stroke_width((level > 0) & (ink > level / 2))) + 1
    kept = np.maximum(kept, ndimage.grey_opening(ink, (thick, thick)))
    span = (5 * cell | 1, 1) if level_lines else (1, 5 * cell | 1)
    beside = ndimage.maximum_filter(kept, np.minimum(span[::-1], 2 * cell + 1))
    return np.maximum(kept, np.minimum(ink, ndimage.grey_closing(beside, span)) * (level > 0))
