"""Lines: images of one string each, which have the same height but each its own width.

A reader (a model that reads whole strings) keeps each picture's proportions, so its images don't
fit in one ordinary array. They are kept in a NumPy array of objects instead, which can be indexed
and concatenated like any other. Only a batch is padded to one width.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One item for each line: an array of bytes with the shape (height, width, channels).
Lines = NDArray[np.object_]

DEFAULT_HEIGHT = 32
MIN_HEIGHT = 8
MAX_HEIGHT = 256
# A reader cuts a line into upright strips of this many columns, called frames, and gives each frame
# a score for every character. A line's width is always a whole number of frames.
FRAME_WIDTH = 4
MIN_WIDTH = 32  # A narrower picture gets a margin, so that it has frames for a few characters.
# Each width of a batch is compiled separately, so lines are padded to one of these.
PADDED_WIDTHS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
MAX_WIDTH = PADDED_WIDTHS[-1]
PADDING = -1  # No pixel has this value, so a model can tell where each line ends.


def as_object_array(arrays: Sequence[Any]) -> NDArray[np.object_]:
    """Put arrays, which may differ in shape, into one array of objects.

    Args:
        arrays: The arrays, such as lines.

    Returns:
        An array with one axis, whose items are those arrays.
    """
    return np.fromiter(arrays, object, len(arrays))


def measure_widths(lines: Lines) -> NDArray[np.intp]:
    """Measure some lines.

    Args:
        lines: The lines.

    Returns:
        The width of each.
    """
    return np.array([line.shape[1] for line in lines], np.intp)


def round_up_widths(
    widths: NDArray[np.intp], choices: Sequence[int] = PADDED_WIDTHS
) -> NDArray[np.intp]:
    """Choose the width that each line is padded to.

    Args:
        widths: The lines' own widths.
        choices: The padded widths, in rising order. The last must be enough for every line.

    Returns:
        For each line, the first of the choices that it fits in.
    """
    return np.array(choices, np.intp)[np.searchsorted(choices, widths)]


def group_rows(sizes: NDArray[np.intp]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Group items by their size, so that each group can be worked on as one array.

    Args:
        sizes: The size of each item, such as a line's width.

    Yields:
        Each different size, with the positions of the items that have it.
    """
    for size in np.unique(sizes).tolist():
        yield size, np.flatnonzero(sizes == size)


def pad_lines(lines: Lines, width: int) -> NDArray[np.int16]:
    """Make a batch of some lines.

    Args:
        lines: At least one line.
        width: The batch's width, which is at least that of the widest line.

    Returns:
        An array of shape (lines, height, width, channels), with `PADDING` to the right of each
        line.
    """
    height, _, channels = lines[0].shape
    batch = np.full((len(lines), height, width, channels), PADDING, np.int16)
    for padded, line in zip(batch, lines, strict=True):
        padded[:, : line.shape[1]] = line
    return batch
