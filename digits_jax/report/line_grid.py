"""Drawing lines (images of strings) in a grid, each in its own proportions above its caption."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from digits_jax.pictures.line_decoder import Line
from digits_jax.pictures.text_lines import Lines
from digits_jax.report import canvas
from digits_jax.report.canvas import Figure
from digits_jax.report.image_grid import convert_to_rgb

_FONT_SIZE = 7.5
_LEAST_SCALE = 0.7  # A column is wide enough that no line must be drawn smaller than this.

# These lengths are in inches.
_MARGIN = 0.1
_TITLE_HEIGHT = 0.36
_LINE_HEIGHT = 0.34
_NARROWEST_COLUMN = 1.3
_GAP = 0.08  # It separates two columns, and two rows.
_CAPTION_GAP = 0.025
_CHARACTER_WIDTH = 0.064  # In the captions' font, all characters are equally wide.
_CHARACTER_HEIGHT = 0.12


def draw_line_grid(
    title: str, lines: Lines, captions: Sequence[Sequence[str]], width: float = canvas.WIDTH
) -> Figure:
    """Draw some lines in as many columns as fit.

    Args:
        title: The text above the grid.
        lines: At least one line, with pixels from 0 to 255.
        captions: For each line, the rows of text to put below it. Very long ones are cut short.
        width: The figure's width in inches. Its height is as much as the lines need.

    Returns:
        The figure.
    """
    usable_width = width - 2 * _MARGIN + _GAP  # The last column needs no gap after it.
    columns = max(1, int(usable_width / (_choose_cell_width(lines, captions) + _GAP)))
    column_width = usable_width / columns
    caption_height = _CHARACTER_HEIGHT * max(len(caption) for caption in captions)
    row_height = _LINE_HEIGHT + caption_height + _GAP
    height = _TITLE_HEIGHT + math.ceil(len(lines) / columns) * row_height

    figure = Figure((width, height), dpi=canvas.DOTS_PER_INCH)
    axes = figure.add_axes((0, 0, 1, 1))
    for number, (line, caption) in enumerate(zip(lines, captions, strict=True)):
        row, column = divmod(number, columns)
        corner = (_MARGIN + column * column_width, _TITLE_HEIGHT + row * row_height)
        _draw_cell(axes, line, caption, corner, column_width - _GAP)
    # One unit of the plot is an inch, and its y axis points down.
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    figure.text(_MARGIN / width, 1 - _MARGIN / height, title, size=11, va="top", parse_math=False)
    return figure


def _choose_cell_width(lines: Lines, captions: Sequence[Sequence[str]]) -> float:
    """Find the width that has room for the widest line and for the longest caption."""
    widest_line = max(_LINE_HEIGHT * line.shape[1] / line.shape[0] for line in lines)
    longest_text = max(len(text) for caption in captions for text in caption)
    return max(_NARROWEST_COLUMN, _LEAST_SCALE * widest_line, longest_text * _CHARACTER_WIDTH)


def _draw_cell(
    axes: Axes, line: Line, caption: Sequence[str], corner: tuple[float, float], width: float
) -> None:
    """Draw one line, as large as fits in its cell, and its caption."""
    left, top = corner
    bottom = top + _LINE_HEIGHT
    rows, columns, _ = line.shape
    scale = min(_LINE_HEIGHT / rows, width / columns)
    extent = (left, left + scale * columns, bottom, bottom - scale * rows)
    axes.imshow(convert_to_rgb(line[None])[0], extent=extent)
    # A frame shows where a white line ends.
    frame = Rectangle((left, bottom), scale * columns, -scale * rows, fill=False, linewidth=0.4)
    frame.set_edgecolor("grey")
    axes.add_patch(frame)

    most = round(width / _CHARACTER_WIDTH)
    texts = [text if len(text) <= most else f"{text[: most - 1]}…" for text in caption]
    axes.text(
        left,
        bottom + _CAPTION_GAP,
        "\n".join(texts),
        family="monospace",
        size=_FONT_SIZE,
        va="top",
        parse_math=False,  # Otherwise text between dollar signs would be read as a formula.
    )
