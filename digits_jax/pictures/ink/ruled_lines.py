"""Erasing the printed lines of ruled and squared paper, and keeping the strokes that cross them.

A ruled line is thin, and runs straight through most of the picture. But in a tightly cropped
picture, so may the stroke of a digit. So a line is erased in only two cases:

- It is clearly fainter than the writing.
- It runs from edge to edge, and is either one of several or is horizontal in a wide picture.

Everything here works on an ink map, which holds how strong the ink is at each pixel (see
`paper.py`). `morphology.py` explains openings and closings. Since ink is high in an ink map, an
opening removes thin strokes from it, and a closing bridges narrow gaps.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from digits_jax.pictures.geometry import stroke_width
from digits_jax.pictures.ink.components import label_components
from digits_jax.pictures.ink.morphology import make_odd
from digits_jax.pictures.ink.paper import InkMap, is_wide, measure_peak_strength
from digits_jax.pictures.ink.pieces import MIN_DIGIT_HEIGHT

# Lines are sought in a coarse ink map, in which a slightly bent line is straight. Each of its
# pixels stands for a square *cell* of the picture, and the map is at most this many cells long.
_COARSE_SIDE = 200
_MIN_LINE_LENGTH = 48  # In cells. A picture that is shorter than this has no lines along it.
_MAX_SLOPE = 0.25  # This is about 14 degrees.
_CELLS_PER_SLOPE = 4  # One slope is tried for every 4 cells of length.
_THICK_RATIO = 20  # Ink is too thick for a line if it is a twentieth of the picture's longer side.

# A line runs most of the way if gaps take up under 30% of it, and from edge to edge if under 10%.
_MAX_GAPS_MOST_OF_THE_WAY = 0.3
_MAX_GAPS_EDGE_TO_EDGE = 0.1
_MIN_SPAN = 0.7  # A line is part of a patch of ink that spans at least this share of the picture.

# Ruled lines are often faint, so they are sought with a lower threshold than writing is. It is half
# the noise level, but is kept between these shares of the strongest ink.
_THRESHOLD_SHARES_OF_PEAK = (1 / 8, 1 / 4)
_FAINT_SHARE_OF_PEAK = 0.6  # A line under this share of the strongest ink is fainter than writing.
_SEVERAL_LINES = 4  # So many lines from edge to edge can't all be the strokes of a digit.

# In cells of this many pixels or more, the gaps in a row of digits may vanish.
_MIN_CELL_TO_HIDE_GAPS = 6
# A supposed line is writing if more than this share of its ink is in digit-shaped patches.
_WRITING_SHARE = 0.8
_PEAK_TO_PATCH_RATIO = 3  # A patch is ink with over a third of the strongest ink's strength.
_MAX_PATCH_FLATNESS = 3  # A digit-shaped patch is under 3 times as wide as it is high,
_PICTURE_TO_PATCH_RATIO = 20  # and is under a twentieth as high as the picture is long.

_STROKE_TO_LINE_RATIO = 1.5  # Ink on a line is kept if it is this many times as strong as the line.
_CROSSING_CELLS = 5  # A stroke that crosses a line is mended over a gap of up to this many cells.


class _Lines(NamedTuple):
    """Two coarse maps of the strength of the line through each cell, which is 0 if none is."""

    most_of_the_way: InkMap
    edge_to_edge: InkMap


def remove_ruled_lines(ink: InkMap, noise_level: float) -> InkMap:
    """Erase the ruled lines, both horizontal and vertical, from an ink map.

    Args:
        ink: The picture's ink map.
        noise_level: How strong ink must be to stand out from the paper.

    Returns:
        The ink map without the lines. It is `ink` itself if there are none.
    """
    height, width = ink.shape
    cell_side = math.ceil(max(height, width) / _COARSE_SIDE)
    coarse = _shrink_by_maximum(ink, cell_side)
    peak = measure_peak_strength(ink)
    lowest_share, highest_share = _THRESHOLD_SHARES_OF_PEAK
    threshold = float(np.clip(noise_level / 2, lowest_share * peak, highest_share * peak))

    horizontal = _find_horizontal_lines(coarse, threshold)
    vertical = _find_vertical_lines(coarse, threshold)
    line_count = _count_full_lines(horizontal, threshold) + _count_full_lines(vertical, threshold)

    for lines, is_horizontal in ((horizontal, True), (vertical, False)):
        is_faint = lines.most_of_the_way < _FAINT_SHARE_OF_PEAK * peak
        strength = np.where(is_faint, lines.most_of_the_way, 0)
        if line_count >= _SEVERAL_LINES or (is_horizontal and is_wide(ink)):
            strength = np.maximum(strength, lines.edge_to_edge)
        if not strength.any():
            continue
        # Go back from cells to the picture's pixels.
        strength = strength.repeat(cell_side, axis=0).repeat(cell_side, axis=1)[:height, :width]
        if cell_side >= _MIN_CELL_TO_HIDE_GAPS and _is_row_of_digits(ink, strength, peak):
            continue
        ink = _erase_lines(ink, strength, threshold, cell_side, is_horizontal)
    return ink


def _shrink_by_maximum(ink: InkMap, cell_side: int) -> InkMap:
    """Shrink an ink map by keeping the strongest pixel of each cell, so thin lines don't fade."""
    for axis in (0, 1):
        cell_starts = range(0, ink.shape[axis], cell_side)
        ink = np.maximum.reduceat(ink, cell_starts, axis)
    return ink


def _find_vertical_lines(coarse: InkMap, threshold: float) -> _Lines:
    """Find nearly vertical lines, as the horizontal lines of the transposed map."""
    lines = _find_horizontal_lines(coarse.T, threshold)
    return _Lines(lines.most_of_the_way.T, lines.edge_to_edge.T)


def _find_horizontal_lines(coarse: InkMap, threshold: float) -> _Lines:
    """Find nearly horizontal lines, by following a straight path from each row at many slopes."""
    height, width = coarse.shape
    if width < _MIN_LINE_LENGTH or not _has_long_component(coarse, threshold):
        return _Lines(np.zeros(coarse.shape, np.float32), np.zeros(coarse.shape, np.float32))

    # From the middle column to either side, a path rises or falls by less than this many rows.
    max_rise = int(_MAX_SLOPE * width / 2) + 1
    # A path may start that far outside the picture, and then climb as far again.
    padding = 2 * max_rise
    padded = _prepare_for_paths(coarse, threshold, padding)
    middle_rows = np.arange(max_rise, height + 3 * max_rise)[:, None]
    columns = np.arange(width)

    most_of_the_way = np.zeros(padded.shape, np.float32)
    edge_to_edge = np.zeros(padded.shape, np.float32)
    maps = ((most_of_the_way, _MAX_GAPS_MOST_OF_THE_WAY), (edge_to_edge, _MAX_GAPS_EDGE_TO_EDGE))
    for slope in np.linspace(-_MAX_SLOPE, _MAX_SLOPE, make_odd(width // _CELLS_PER_SLOPE)):
        # Each row of `paths` holds the ink along one path with this slope.
        rows = middle_rows + np.rint(slope * (columns - width / 2)).astype(int)
        paths = padded[rows, columns]
        known_lengths = np.isfinite(paths).sum(axis=1)
        gap_lengths = (paths <= threshold).sum(axis=1)
        has_few_gaps = gap_lengths < _MAX_GAPS_MOST_OF_THE_WAY * known_lengths

        for path in np.flatnonzero((known_lengths > width / 2) & has_few_gaps):
            weakest_first = np.sort(paths[path])
            cells = rows[path], columns
            for line_map, gap_share in maps:
                # The line's strength is what the path reaches everywhere but in its allowed gaps.
                strength = weakest_first[int(gap_share * known_lengths[path])]
                if strength > threshold:
                    line_map[cells] = np.maximum(line_map[cells], strength)

    inside = slice(padding, padding + height)
    return _Lines(most_of_the_way[inside], edge_to_edge[inside])


def _has_long_component(coarse: InkMap, threshold: float) -> bool:
    """Tell whether any patch of ink is wide enough to hold a line. It saves a search if not."""
    labels, _ = label_components(coarse > threshold)
    min_width = _MIN_SPAN * coarse.shape[1]
    boxes = ndimage.find_objects(labels)
    return any(columns.stop - columns.start >= min_width for _, columns in boxes)


def _prepare_for_paths(coarse: InkMap, threshold: float, padding: int) -> InkMap:
    """Add rows above and below the map, and set the cells where a line can't be seen to infinity.

    Those cells count neither for a line nor against it. They are the ones outside the picture, and
    the ones under thick ink, which is no ruled line but may hide one.
    """
    thickness = make_odd(max(coarse.shape) // _THICK_RATIO)
    is_thick = ndimage.grey_opening(coarse, (thickness, 1)) > threshold
    coarse = np.where(is_thick, np.inf, coarse)
    # Spread the ink by a row up and down, so that a path which is slightly off still meets it.
    coarse = ndimage.maximum_filter1d(coarse, size=3, axis=0)
    return np.pad(coarse, ((padding, padding), (0, 0)), constant_values=np.inf)


def _count_full_lines(lines: _Lines, threshold: float) -> int:
    """Count the separate lines that run from edge to edge."""
    _, count = ndimage.label(lines.edge_to_edge > threshold)
    return count


def _is_row_of_digits(ink: InkMap, line_strength: InkMap, peak: float) -> bool:
    """Tell whether supposed lines are very long rows of digits, which look the same when coarse."""
    labels, count = label_components(ink > peak / _PEAK_TO_PATCH_RATIO)
    boxes = ndimage.find_objects(labels)
    heights = np.array([rows.stop - rows.start for rows, _ in boxes])
    widths = np.array([columns.stop - columns.start for _, columns in boxes])
    is_small = heights < max(ink.shape) / _PICTURE_TO_PATCH_RATIO
    is_flat = heights <= widths / _MAX_PATCH_FLATNESS
    is_digit_shaped = (heights >= MIN_DIGIT_HEIGHT) & is_small & ~is_flat

    # Count each patch's pixels that lie on the lines. The first count, for label 0, is paper.
    pixels_on_lines = np.bincount(labels[line_strength > 0], minlength=count + 1)[1:]
    return bool(pixels_on_lines[is_digit_shaped].sum() > _WRITING_SHARE * pixels_on_lines.sum())


def _erase_lines(
    ink: InkMap, line_strength: InkMap, threshold: float, cell_side: int, is_horizontal: bool
) -> InkMap:
    """Erase the lines that run in one direction, and restore the strokes that met them."""
    is_on_line = line_strength > 0
    is_only_line = is_on_line & (ink < _STROKE_TO_LINE_RATIO * line_strength + threshold)
    kept = np.where(is_only_line, 0, ink)

    # A stroke that runs along a line is thicker than the line, so an opening brings it back.
    line_width = round(stroke_width(is_on_line & (ink > line_strength / 2)))
    window = 2 * line_width + 1
    kept = np.maximum(kept, ndimage.grey_opening(ink, (window, window)))

    # A stroke that crosses a line has ink on both sides of it, so a closing across the line brings
    # it back. The ink is first spread along the line, so that a slanting stroke's ends line up.
    across = make_odd(_CROSSING_CELLS * cell_side)
    along = 2 * cell_side + 1
    spread = ndimage.maximum_filter(kept, (1, along) if is_horizontal else (along, 1))
    bridged = ndimage.grey_closing(spread, (across, 1) if is_horizontal else (1, across))
    crossings = np.where(is_on_line, np.minimum(ink, bridged), 0)
    return np.maximum(kept, crossings)
