"""Connected components: patches of ink in which every pixel is linked to the rest by touching ones.

A digit that was written without lifting the pen is one connected component. Other digits are made
of several, and specks of dust are components too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from digits_jax.pictures.geometry import stroke_width
from digits_jax.pictures.ink.paper import InkMap

MAX_COMPONENTS = 5000  # A picture with more is not searched for digits.

_EIGHT_NEIGHBOURS = np.ones((3, 3))  # Pixels touch at their corners as well as at their sides.


class Component(NamedTuple):
    """A connected component, or several that were joined because they are pieces of one digit.

    Attributes:
        rows: The row of each of its pixels.
        columns: The column of each of its pixels.
        top: Its first row.
        left: Its first column.
        bottom: One past its last row.
        right: One past its last column.
        stroke_width: How wide its strokes are, in pixels.
        piece_count: How many connected components it was joined from.
    """

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    top: int
    left: int
    bottom: int
    right: int
    stroke_width: float
    piece_count: int = 1

    @property
    def height(self) -> int:
        """Its height in pixels."""
        return self.bottom - self.top

    @property
    def width(self) -> int:
        """Its width in pixels."""
        return self.right - self.left

    @property
    def longer_side(self) -> int:
        """Its height or its width, whichever is greater."""
        return max(self.height, self.width)

    @property
    def area(self) -> int:
        """The number of its pixels."""
        return len(self.rows)

    @property
    def stroke_length(self) -> float:
        """About how far the pen travelled to draw it, in pixels."""
        return self.area / self.stroke_width

    def join(self, other: "Component") -> "Component":
        """Combine this component with another.

        Args:
            other: The other component.

        Returns:
            A component with the pixels of both, and the stroke width of the larger.
        """
        larger = self if self.area >= other.area else other
        return Component(
            rows=np.append(self.rows, other.rows),
            columns=np.append(self.columns, other.columns),
            top=min(self.top, other.top),
            left=min(self.left, other.left),
            bottom=max(self.bottom, other.bottom),
            right=max(self.right, other.right),
            stroke_width=larger.stroke_width,
            piece_count=self.piece_count + other.piece_count,
        )


def label_components(is_ink: NDArray[np.bool_]) -> tuple[NDArray[np.int32], int]:
    """Give each connected component a number.

    Args:
        is_ink: An array of shape (height, width) that is true where there is ink.

    Returns:
        An array with the number of each pixel's component, and how many components there are. The
        numbers start from 1, and a pixel without ink has 0.
    """
    return ndimage.label(is_ink, _EIGHT_NEIGHBOURS)


def find_components(ink: InkMap, weak: float, strong: float) -> list[Component]:
    """Find the connected components of an ink map that are strong in at least one place.

    Using two thresholds keeps the faint parts of a stroke, and drops smudges that are faint all
    over.

    Args:
        ink: The strength of the ink at each pixel.
        weak: A pixel is ink if it is stronger than this.
        strong: A component is kept if any of its pixels is at least this strong.

    Returns:
        The components. The list is empty if there are more than `MAX_COMPONENTS`.
    """
    labels, _ = label_components(ink > weak)
    kept_labels = np.unique(labels[ink >= strong])
    if len(kept_labels) > MAX_COMPONENTS:
        return []

    boxes = ndimage.find_objects(labels)
    components = []
    for label in kept_labels:
        row_slice, column_slice = boxes[label - 1]
        mask = labels[row_slice, column_slice] == label
        rows, columns = np.nonzero(mask)
        component = Component(
            rows=rows + row_slice.start,
            columns=columns + column_slice.start,
            top=row_slice.start,
            left=column_slice.start,
            bottom=row_slice.stop,
            right=column_slice.stop,
            stroke_width=stroke_width(mask),
        )
        components.append(component)
    return components
