"""Putting digits together from their pieces.

A digit is often more than one connected component (one patch of ink, see `components.py`). The bar
of a 5 may not touch its body, a 4 may be two separate strokes, or the pen may have skipped. This
module joins the pieces that belong together, and then drops whatever is not shaped like a digit.

Writing comes in every size, so most lengths are compared with the *usual height*, which is the
height of a typical component in the same picture.
"""

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.ink.components import Component

MIN_DIGIT_HEIGHT = 7  # In pixels.

# The shape of a digit.
_MIN_HEIGHT_IN_STROKES = 2.2  # Anything lower, for the width of its strokes, is a blot.
_MIN_HEIGHT_OVER_WIDTH = 0.35  # Anything flatter is a dash.
_MAX_PIECES = 12  # Anything with more pieces is a tangle.
_MAX_STROKE_LENGTH_IN_SIDES = 8  # So is anything with longer strokes, for its longer side.
_MIN_SHARE_OF_USUAL_HEIGHT = 0.4  # Anything smaller is punctuation or dirt.

# A component is dust if it is at most 3 pixels long, and the largest digit is 20 times as long.
_MAX_DUST_SIDE = 3
_DIGIT_OVER_DUST = 20

# Two components are considered for joining if their boxes are within this share of their size.
_NEARBY_SHARE = 0.35
_GAP_SAMPLE_SIZE = 300  # The gap between them is measured on up to this many pixels of each.

# If 4 components look like digits and have over 0.7 of the usual height, that height is reliable:
# it is the height of whole digits, and not of the pieces of one.
_FULL_HEIGHT_SHARE = 0.7
_DIGITS_FOR_RELIABLE_HEIGHT = 4

# Two pieces are never joined if the result would be too wide or too tall for its expected height.
_MAX_JOINED_WIDTH = 1.5
_MAX_JOINED_HEIGHT = 1.6

# The widest gap that joining may bridge, as a share of the digit's height, for each kind of pair.
_GAP_IN_BROKEN_DIGIT = 0.08
_GAP_TO_STRAY_PIECE = 0.1
_GAP_IN_OPEN_FOUR = 0.12
_GAP_TO_BAR = 0.25

# How the kinds of pair are recognised.
_SIDE_BY_SIDE_HEIGHT = 0.6  # Each of two pieces side by side has over this share of their height.
_OPEN_FOUR_HEIGHT = 0.8  # The shorter stroke of a 4 has under this share of the 4's height.
_OPEN_FOUR_WIDTH = 1.1  # A 4 is narrower than this, for its height.
_INTERLOCKED_OVERLAP = 0.5  # One piece reaches into another if over this share of it overlaps.
_STACKED_OVERLAP = 0.3  # One piece is above another if over this share of its width overlaps.
_SKIP_IN_STROKES = 1.5  # A pen that skips leaves a gap of under this many stroke widths.
_SPECK_IN_STROKES = 2.5  # A speck is under this many stroke widths long.
_HALVES_HEIGHT_RATIO = 0.7  # The shorter of two halves has over this share of the other's height.
_BAR_WIDTH_OVER_HEIGHT = 1.5  # A bar is flatter than this.


def assemble_digits(components: list[Component]) -> list[Component]:
    """Join the components that are pieces of one digit, and drop those that are no digit.

    Args:
        components: The connected components of a picture's writing.

    Returns:
        One component for each digit, in no particular order.
    """
    components = _remove_dust(components)
    while len(components) > 1:
        count_before = len(components)
        components = _join_pairs(components)
        if len(components) == count_before:
            break

    digits = [component for component in components if _is_digit_shaped(component)]
    if not digits:
        return []
    min_height = _MIN_SHARE_OF_USUAL_HEIGHT * _measure_usual_height(digits)
    return [digit for digit in digits if digit.height > min_height]


def _remove_dust(components: list[Component]) -> list[Component]:
    """Drop the components that are too tiny to be even a piece of a digit."""
    digit_sides = [component.longer_side for component in components if _is_digit_shaped(component)]
    dust_side = min(max(digit_sides, default=0) / _DIGIT_OVER_DUST, _MAX_DUST_SIDE)
    return [component for component in components if component.longer_side > dust_side]


def _is_digit_shaped(component: Component) -> bool:
    """Tell whether a component could be a whole digit, and not a speck, blot, dash or tangle."""
    return (
        component.height >= MIN_DIGIT_HEIGHT
        and component.height >= _MIN_HEIGHT_IN_STROKES * component.stroke_width
        and component.height >= _MIN_HEIGHT_OVER_WIDTH * component.width
        and component.piece_count <= _MAX_PIECES
        and component.stroke_length <= _MAX_STROKE_LENGTH_IN_SIDES * component.longer_side
    )


def _measure_usual_height(components: list[Component]) -> int:
    """Take the median height, weighted by stroke length so that specks hardly count."""
    by_height = sorted(components, key=lambda component: component.height)
    running_length = np.cumsum([component.stroke_length for component in by_height])
    middle = int(np.searchsorted(running_length, running_length[-1] / 2))
    return by_height[middle].height


def _join_pairs(components: list[Component]) -> list[Component]:
    """Join pairs that belong together, the nearest first, and each component at most once."""
    usual_height = _measure_usual_height(components)
    whole_digit_count = sum(
        component.height > _FULL_HEIGHT_SHARE * usual_height and _is_digit_shaped(component)
        for component in components
    )
    is_height_reliable = whole_digit_count >= _DIGITS_FOR_RELIABLE_HEIGHT

    new_components = []
    used: set[int] = set()
    for gap, first, second in sorted(_find_nearby_pairs(components, usual_height)):
        if first in used or second in used:
            continue
        one, other = components[first], components[second]
        if _belong_together(one, other, gap, usual_height, is_height_reliable):
            new_components.append(one.join(other))
            used.update((first, second))
    unused = [component for index, component in enumerate(components) if index not in used]
    return new_components + unused


def _find_nearby_pairs(
    components: list[Component], usual_height: int
) -> list[tuple[float, int, int]]:
    """List each pair whose boxes are close, as the gap between them and their two indices."""
    starts = np.array([(component.top, component.left) for component in components])
    ends = np.array([(component.bottom, component.right) for component in components])
    sizes = np.maximum((ends - starts).max(axis=1), usual_height)

    pairs = []
    for index, component in enumerate(components):
        # Compare this box with all the earlier ones at once, both vertically and horizontally.
        separation = np.maximum(starts[:index] - ends[index], starts[index] - ends[:index])
        limit = _NEARBY_SHARE * np.maximum(sizes[:index], sizes[index])
        for earlier in np.flatnonzero(separation.max(axis=1) < limit).tolist():
            pairs.append((_measure_gap(component, components[earlier]), index, earlier))
    return pairs


def _measure_gap(one: Component, other: Component) -> float:
    """Measure about how many pixels of paper lie between two components where they are nearest."""
    distances = abs(_sample_points(one)[:, None] - _sample_points(other))
    return float(distances.min()) - 1


def _sample_points(component: Component) -> NDArray[np.complexfloating]:
    """Pick evenly spaced pixels as complex numbers, so that `abs(a - b)` is their distance."""
    step = component.area // _GAP_SAMPLE_SIZE + 1
    return component.rows[::step] + 1j * component.columns[::step]


def _belong_together(
    one: Component, other: Component, gap: float, usual_height: int, is_height_reliable: bool
) -> bool:
    """Decide whether two nearby components, `gap` pixels apart, are pieces of one digit."""
    short, tall = sorted((one, other), key=lambda component: component.height)
    # The size that they would have together.
    height = max(one.bottom, other.bottom) - min(one.top, other.top)
    width = max(one.right, other.right) - min(one.left, other.left)
    digit_height = max(height, usual_height)
    # The share of the narrower one's columns that the other also spans.
    overlap = (one.width + other.width - width) / min(one.width, other.width)

    if width > _MAX_JOINED_WIDTH * digit_height:
        return False
    if is_height_reliable and height > _MAX_JOINED_HEIGHT * max(usual_height, tall.height):
        return False

    # Two tall pieces side by side are two digits, unless they are the strokes of a 4 with an open
    # top, or one reaches into the other.
    if short.height > _SIDE_BY_SIDE_HEIGHT * height:
        is_like_a_four = (
            short.height < _OPEN_FOUR_HEIGHT * height and width < _OPEN_FOUR_WIDTH * height
        )
        if is_like_a_four and not is_height_reliable:
            return gap < _GAP_IN_OPEN_FOUR * digit_height
        return overlap > _INTERLOCKED_OVERLAP and gap < _GAP_IN_BROKEN_DIGIT * digit_height

    # A fragment that almost touches the taller piece is where the pen skipped.
    if gap < _SKIP_IN_STROKES * tall.stroke_width and not _is_digit_shaped(short):
        return True
    return gap < _choose_max_gap(short, tall, overlap) * digit_height


def _choose_max_gap(short: Component, tall: Component, overlap: float) -> float:
    """Choose how far a shorter piece may be from a taller one, as a share of the digit's height."""
    is_speck = short.longer_side < _SPECK_IN_STROKES * tall.stroke_width
    if is_speck:
        return _GAP_TO_STRAY_PIECE

    is_stacked = overlap > _STACKED_OVERLAP
    if is_stacked and short.height > _HALVES_HEIGHT_RATIO * tall.height:
        # They are either the halves of one digit or digits on two lines, so they must be close.
        return _GAP_IN_BROKEN_DIGIT

    is_flat = short.width > _BAR_WIDTH_OVER_HEIGHT * short.height
    if is_stacked or is_flat:  # Such as the bar of a 5, or the foot of a 1.
        return _GAP_TO_BAR
    return _GAP_TO_STRAY_PIECE
