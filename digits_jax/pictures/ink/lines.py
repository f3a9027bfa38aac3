"""Putting a picture's digits in reading order: line by line, and from left to right."""

import numpy as np

from digits_jax.pictures.ink.components import Component

# A digit continues a line if it overlaps the line's last digit by more than this share of the
# shorter one's height.
_MIN_OVERLAP = 0.3


def arrange_in_lines(digits: list[Component]) -> list[list[Component]]:
    """Group digits into lines of writing.

    Each digit is compared only with the last digit of each line so far, so a line may slope.

    Args:
        digits: The patch of ink of each digit, in any order.

    Returns:
        The lines from top to bottom, each with its digits from left to right.
    """
    lines: list[list[Component]] = []
    for digit in sorted(digits, key=lambda digit: digit.left):
        overlaps = [_measure_overlap(digit, line[-1]) for line in lines]
        if max(overlaps, default=0) > _MIN_OVERLAP:
            best_line = lines[int(np.argmax(overlaps))]
            best_line.append(digit)
        else:
            lines.append([digit])
    return sorted(lines, key=_find_middle_row)


def _measure_overlap(one: Component, other: Component) -> float:
    """Measure the share of the shorter digit's rows that the other digit also spans."""
    shared_rows = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared_rows / min(one.height, other.height)


def _find_middle_row(line: list[Component]) -> float:
    """Find how far down the picture a line is, as the mean of its digits' middles."""
    return float(np.mean([(digit.top + digit.bottom) / 2 for digit in line]))
