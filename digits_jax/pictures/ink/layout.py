"""From marks to digits, and from digits to lines."""

import numpy as np

from digits_jax.pictures.ink.components import Component

SHORTEST = 7  # Pixels.


def lines_of_digits(marks: list[Component]) -> list[list[Component]]:
    """Top to bottom, and left to right."""
    lines: list[list[Component]] = []
    for digit in sorted(_digits(marks), key=lambda mark: mark.left):
        # Each follows the digit before it, so a line may slope.
        shared = [_overlap(digit, line[-1]) / min(digit.height, line[-1].height) for line in lines]
        if max(shared, default=0) > 0.3:
            lines[int(np.argmax(shared))].append(digit)
        else:
            lines.append([digit])
    return sorted(lines, key=lambda line: np.mean([mark.top + mark.bottom for mark in line]))


def _digits(marks: list[Component]) -> list[Component]:
    largest = max(
        (max(mark.height, mark.width) for mark in marks if _could_be_a_digit(mark)), default=0
    )
    marks = [mark for mark in marks if max(mark.height, mark.width) > min(largest / 20, 3)]  # Dust.
    while len(marks) > 1 and len(fewer := _joined_once(marks)) < len(marks):
        marks = fewer
    shaped = [mark for mark in marks if _could_be_a_digit(mark)]
    usual = _usual_height(shaped) if shaped else 0
    return [mark for mark in shaped if mark.height > 0.4 * usual]


def _could_be_a_digit(mark: Component) -> bool:
    """Not a speck, a blot, a dash or a tangle."""
    tangled = mark.pieces > 12 or len(mark.rows) / mark.stroke > 8 * max(mark.height, mark.width)
    return mark.height >= max(SHORTEST, 2.2 * mark.stroke, 0.35 * mark.width) and not tangled


def _usual_height(marks: list[Component]) -> float:
    """The median, with each mark counted by the length of its strokes."""
    marks = sorted(marks, key=lambda mark: mark.height)
    lengths = np.cumsum([len(mark.rows) / mark.stroke for mark in marks])
    return marks[int(np.searchsorted(lengths, lengths[-1] / 2))].height


def _joined_once(marks: list[Component]) -> list[Component]:
    """Join the pieces of a digit, nearest first, and each at most once."""
    usual, boxes = _usual_height(marks), np.array([mark[2:6] for mark in marks])
    sizes, pairs = np.maximum((boxes[:, 2:] - boxes[:, :2]).max(1), usual), []
    for first, box in enumerate(boxes):
        apart = np.maximum(boxes[:first, :2] - box[2:], box[:2] - boxes[:first, 2:]).max(1)
        near = np.flatnonzero(apart < 0.35 * np.maximum(sizes[:first], sizes[first]))
        pairs += [(_gap(marks[first], marks[second]), first, int(second)) for second in near]
    several = sum(mark.height > 0.7 * usual and _could_be_a_digit(mark) for mark in marks) >= 4
    joined, used = [], set[int]()
    for gap, first, second in sorted(pairs):
        if not {first, second} & used and _belong(marks[first], marks[second], gap, usual, several):
            joined.append(marks[first].joined(marks[second]))
            used |= {first, second}
    return joined + [mark for number, mark in enumerate(marks) if number not in used]


def _belong(one: Component, other: Component, gap: float, usual: float, several: bool) -> bool:
    short, tall = sorted((one, other), key=lambda mark: mark.height)
    height = one.height + other.height - _overlap(one, other)
    width = max(one.right, other.right) - min(one.left, other.left)
    stacked = (one.width + other.width - width) / min(one.width, other.width)
    scale = max(height, usual)
    if width > 1.5 * scale or (several and height > 1.6 * max(usual, tall.height)):
        return False
    if short.height > 0.6 * height:  # Two digits side by side, unless one reaches into the other.
        open_four = not several and short.height < 0.8 * height and width < 1.1 * height
        return gap < (0.12 if open_four else 0.08 * (stacked > 0.5)) * scale
    if gap < 1.5 * tall.stroke and not _could_be_a_digit(short):  # A pen that skipped.
        return True
    if max(short.height, short.width) < 2.5 * tall.stroke:  # A speck.
        return gap < 0.1 * scale
    if short.height > 0.7 * tall.height and stacked > 0.3:  # Halves, or digits on two lines.
        return gap < 0.08 * scale
    return gap < (0.25 if stacked > 0.3 or short.width > 1.5 * short.height else 0.1) * scale


def _overlap(one: Component, other: Component) -> int:
    return min(one.bottom, other.bottom) - max(one.top, other.top)


def _gap(one: Component, other: Component) -> float:
    """Between their nearest pixels, of a few hundred from each."""
    first, second = (
        mark.rows[:: (step := len(mark.rows) // 300 + 1)] + 1j * mark.columns[::step]
        for mark in (one, other)
    )
    return float(abs(first[:, None] - second).min()) - 1
