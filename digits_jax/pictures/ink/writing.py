"""Finding the patches of ink that are writing, and leaving out those that only look like it.

An ink map (see `paper.py`) shows everything that is dark and narrow. Besides the writing, that
takes in two kinds of false ink:

- An *edge* of the sheet, the desk, a shadow or a printed box. It runs along the picture's border.
- A *corner* of something large and dark, which is narrow at its tip.

Each patch of ink is called a connected component (see `components.py`).
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from digits_jax.pictures.ink.components import Component, find_components
from digits_jax.pictures.ink.paper import DARKNESS_OFFSET, InkMap, is_wide, measure_peak_strength

_MAX_SEARCHES = 3

# A pixel is ink if it passes both of these shares, of the peak strength and of the noise level.
_WEAK_SHARE_OF_PEAK = 0.3
_WEAK_SHARE_OF_NOISE = 0.35
# A component must also reach this share of the peak strength, and the noise level, somewhere.
_STRONG_SHARE_OF_PEAK = 0.5

# The border zone is this share of the picture's shorter side. A component that touches the border
# is an edge if nearly all its pixels are in that zone, or if much of its outline is on the border.
_BORDER_ZONE = 0.1
_EDGE_SHARE_IN_ZONE = 0.97
_EDGE_SHARE_OF_OUTLINE = 0.35
# A picture that is this many times as high as it is wide may be a cropped 1, so it has no edges.
_NARROW_PICTURE_RATIO = 3

_MIN_CORNER_WIDTH = 4  # In pixels. A component with thinner strokes is never taken for a corner.
_CORNER_MARGIN = 2  # The outline is looked for in a box this many pixels larger on each side.
# An outline is invisible where it is this many times weaker in the picture than in the ink map.
_INVISIBLE_RATIO = 3
_CORNER_INVISIBLE_SHARE = 0.2  # More than this share of a corner's outline is invisible.


def find_writing(ink: InkMap, grey: NDArray[np.uint8], noise_level: float) -> list[Component]:
    """Find the connected components that are writing, and erase the false ink.

    The thresholds follow the strongest ink. That may have been false ink, so after any is erased,
    the search starts again.

    Args:
        ink: The picture's ink map. Edges and corners are erased from it in place.
        grey: The picture itself, with dark ink on light paper.
        noise_level: How strong ink must be to stand out from the paper.

    Returns:
        The components. The list is empty if nothing stands out, or false ink keeps turning up.
    """
    for _ in range(_MAX_SEARCHES):
        peak = measure_peak_strength(ink)
        if peak < noise_level:
            break
        weak = max(_WEAK_SHARE_OF_PEAK * peak, _WEAK_SHARE_OF_NOISE * noise_level)
        strong = max(_STRONG_SHARE_OF_PEAK * peak, noise_level)
        components = find_components(ink, weak, strong)

        corners = [component for component in components if _is_corner(component, ink, grey)]
        false_ink = _find_edges(components, ink) + corners
        if not false_ink:
            return components
        _erase(false_ink, ink)
    return []


def _erase(components: list[Component], ink: InkMap) -> None:
    """Erase components from the ink map, with a margin that takes in their faint fringes."""
    is_erased = np.zeros(ink.shape, bool)
    for component in components:
        is_erased[component.rows, component.columns] = True
    window = 3 + max(ink.shape) // 100  # One pixel on each side, and more in a larger picture.
    ink[ndimage.maximum_filter(is_erased, window)] = 0


def _find_edges(components: list[Component], ink: InkMap) -> list[Component]:
    """Pick out the components that are edges of the sheet, the desk, a shadow or a printed box."""
    height, width = ink.shape
    along_border = []
    inner = []
    for component in components:
        if _runs_along_border(component, height, width):
            along_border.append(component)
        else:
            inner.append(component)

    if not inner or not is_wide(ink):
        return along_border
    # A 1 at the end of a line of writing can run along the border too, but it matches the others.
    largest = max(inner, key=lambda component: component.area)
    return [component for component in along_border if not _is_in_line_with(component, largest)]


def _runs_along_border(component: Component, height: int, width: int) -> bool:
    """Tell whether a component touches the border of a picture of this size, and follows it."""
    margin = min(component.top, component.left, height - component.bottom, width - component.right)
    if margin > 0 or height >= _NARROW_PICTURE_RATIO * width:
        return False
    rows, columns = component.rows, component.columns
    distance_to_border = np.minimum.reduce([rows, height - 1 - rows, columns, width - 1 - columns])
    share_in_zone = np.mean(distance_to_border < _BORDER_ZONE * min(height, width))
    length_on_border = np.sum(distance_to_border == 0)
    outline_length = 2 * component.stroke_length
    return bool(
        share_in_zone > _EDGE_SHARE_IN_ZONE
        or length_on_border > _EDGE_SHARE_OF_OUTLINE * outline_length
    )


def _is_in_line_with(component: Component, digit: Component) -> bool:
    """Tell whether a component spans about the same rows as a digit, and isn't much thicker."""
    misalignment = abs(component.top - digit.top) + abs(component.bottom - digit.bottom)
    return misalignment < digit.height / 2 and component.stroke_width < 2 * digit.stroke_width


def _is_corner(component: Component, ink: InkMap, grey: NDArray[np.uint8]) -> bool:
    """Tell whether a component is only the tip of something large and dark.

    A real stroke's whole outline can be seen in the picture. A tip merges into the rest of its
    shape, so on that side it has an outline only in the ink map.
    """
    if component.stroke_width < _MIN_CORNER_WIDTH:
        return False
    rows = slice(max(0, component.top - _CORNER_MARGIN), component.bottom + _CORNER_MARGIN)
    columns = slice(max(0, component.left - _CORNER_MARGIN), component.right + _CORNER_MARGIN)
    grey_box = grey[rows, columns]

    # The morphological gradient is the range of the values in each 3 x 3 window, so it is large
    # along outlines. The picture's is divided by its brightness, as the ink map was.
    outline_in_ink = ndimage.morphological_gradient(ink[rows, columns], 3)
    outline_in_picture = ndimage.morphological_gradient(grey_box, 3) / (grey_box + DARKNESS_OFFSET)
    is_invisible = outline_in_picture < outline_in_ink / _INVISIBLE_RATIO
    return bool(outline_in_ink[is_invisible].sum() > _CORNER_INVISIBLE_SHARE * outline_in_ink.sum())
