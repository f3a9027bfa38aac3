"""The pieces that the report's figures share, which give them all the same look.

In Matplotlib, a "figure" is a whole picture, and an "axes" is one plot within it. An "axis" is that
plot's x or y direction, and its "ticks" are the labelled positions along it.
"""

import io
import warnings
from collections.abc import Sequence

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import MaxNLocator

from digits_jax.report.image_grid import make_image_grid

MAX_NAMED_CLASSES = 20  # With more classes than this, there is no room to write about each.

# A chart's size in inches. A tall one has room for a grid.
WIDTH = 4.4
_USUAL_HEIGHT = 3.3
TALL_HEIGHT = 4.2
DOTS_PER_INCH = 150

# The margins are fixed, because letting Matplotlib work them out doubles the time to draw.
_PLOT_LEFT = 0.15  # This and the next are shares of the chart's width.
_PLOT_WIDTH = 0.82
_BOTTOM_MARGIN = 0.5  # This and the next are in inches.
_TOP_AND_BOTTOM_MARGINS = 0.85

# These lengths are in characters.
_MAX_TICK_LABEL_LENGTH = 6
_MAX_LEVEL_LABELS_LENGTH = 40  # If an x axis's labels are longer than this in all, they slant.
_LONG_LABEL_LENGTH = 12

_WHITE = 255
_IMAGE_WIDTHS_PER_GAP = 14  # An image is this many times as wide as the gap beside it.


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure that can give itself as a PNG, and shows in a notebook without pyplot."""

    def to_png(self) -> bytes:
        """Draw the figure, and return the contents of a PNG file."""
        file = io.BytesIO()
        with warnings.catch_warnings():
            # A class's name may be in any script, and the font may lack its characters (glyphs).
            warnings.filterwarnings("ignore", "Glyph")
            # Light compression is quicker than the default.
            self.savefig(file, format="png", pil_kwargs={"compress_level": 2})
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        """Give a notebook the picture to show. Jupyter looks for a method with this name."""
        return self.to_png()


def make_chart(
    title: str, x_label: str = "", y_label: str = "", height: float = _USUAL_HEIGHT
) -> tuple[Figure, Axes]:
    """Make a figure with one empty plot.

    Args:
        title: The text above the plot.
        x_label: The name of the horizontal axis.
        y_label: The name of the vertical axis.
        height: The figure's height in inches.

    Returns:
        The figure, and the plot to draw on.
    """
    figure = Figure((WIDTH, height), dpi=DOTS_PER_INCH)
    plot_bottom = _BOTTOM_MARGIN / height
    plot_height = 1 - _TOP_AND_BOTTOM_MARGINS / height
    axes = figure.add_axes((_PLOT_LEFT, plot_bottom, _PLOT_WIDTH, plot_height))
    axes.set_title(title, y=1, loc="left", fontsize=11)
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)  # The spines are the lines around the plot.
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))  # A few ticks at round numbers.
    return figure, axes


def add_legend(axes: Axes) -> None:
    """Put a legend above a plot's top right corner, where it hides no data.

    Args:
        axes: A plot whose lines have labels.
    """
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1.03, 0.98),
        ncols=2,
        frameon=False,
        fontsize=9,
        handlelength=1,
        columnspacing=0.8,
        handletextpad=0.3,
    )


def add_grid_lines(axes: Axes) -> None:
    """Draw faint lines across a plot at each tick.

    Args:
        axes: The plot.
    """
    axes.grid(alpha=0.3)


def label_ticks_in_percent(axis: Axis) -> None:
    """Show an axis's values as percentages, such as "99.5%" for 0.995.

    Args:
        axis: The x or y axis of a plot.
    """

    def format_tick(share: float, position: float) -> str:
        return f"{round(100 * share, 4):g}%"

    axis.set_major_formatter(format_tick)


def label_ticks_with_classes(axis: Axis, class_names: Sequence[str]) -> None:
    """Label the positions 0, 1, 2... of an axis with class names, unless there are too many.

    Args:
        axis: The x or y axis of a plot.
        class_names: The name for each position.
    """
    if len(class_names) > MAX_NAMED_CLASSES:
        return
    positions = range(len(class_names))
    labels = [make_label(name, _MAX_TICK_LABEL_LENGTH) for name in class_names]
    total_length = sum(len(name) for name in class_names)
    if isinstance(axis, XAxis) and total_length > _MAX_LEVEL_LABELS_LENGTH:
        axis.set_ticks(positions, labels, rotation=45, size=7)
    else:
        axis.set_ticks(positions, labels, rotation=0, size=None)


def make_label(text: str, max_length: int) -> str:
    """Shorten a name that the user chose, and make Matplotlib show it just as it is written.

    Args:
        text: The name of a class or of a run.
        max_length: The most characters to show.

    Returns:
        The text to give to Matplotlib.
    """
    if len(text) > max_length:
        kept = max_length - 1
        # A long label is a run's path, which differs from the others at its end.
        keeps_end = max_length > _LONG_LABEL_LENGTH
        text = f"…{text[-kept:]}" if keeps_end else f"{text[:kept]}…"
    if text.startswith("_"):  # Matplotlib leaves such a label out of a legend.
        text = f" {text}"
    return text.replace("$", r"\$")  # It reads text between dollar signs as a formula.


def show_image_grid(axes: Axes, rows: Sequence[np.ndarray], row_gap: float) -> None:
    """Fill a plot with a grid of images.

    Each image is at the point whose x is its column and whose y is its row, counted from 0. So
    ticks and captions can be placed by row and column.

    Args:
        axes: An empty plot.
        rows: The images of each row, with the shape (images, height, width, channels).
        row_gap: The space to leave below each image, as a share of its height.
    """
    _, height, width, _ = rows[0].shape
    cell_height = round(height * (1 + row_gap)) + 1
    cell_width = width + max(1, width // _IMAGE_WIDTHS_PER_GAP)
    grid = make_image_grid(rows, cell_height, cell_width, _WHITE)

    # The edges of the grid in the plot's coordinates, in which a cell is 1 by 1.
    left = -0.5
    right = left + grid.shape[1] // cell_width
    top = -height / cell_height / 2
    bottom = top + len(rows)
    axes.imshow(
        grid,
        extent=(left, right, bottom, top),
        aspect=cell_height / cell_width,  # This keeps the pixels square.
        interpolation="nearest",
    )
    axes.set(xticks=[], yticks=[], frame_on=False)
