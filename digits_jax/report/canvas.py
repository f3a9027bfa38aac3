"""The figures' common look. Margins are fixed, since working them out doubles the drawing time."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import figure
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

MOST_TICKS = 20


class Figure(figure.Figure):
    """It shows in a notebook with no call to pyplot."""

    def _repr_png_(self) -> bytes:
        with warnings.catch_warnings():  # A class's name may be in any script.
            warnings.filterwarnings("ignore", "Glyph")
            self.savefig(file := io.BytesIO(), format="png", pil_kwargs={"compress_level": 2})
        return file.getvalue()


def chart(title: str, across: str, up: str, height: float = 3.3) -> tuple[Figure, Axes]:
    page = Figure((4.4, height), dpi=150)
    axes = page.add_axes((0.15, 0.5 / height, 0.82, 1 - 0.85 / height))
    axes.set_title(title, y=1, loc="left", fontsize=11)
    axes.set(xlabel=across, ylabel=up, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
    return page, axes


def name_ticks(axis: Any, names: Sequence[str]) -> None:
    if len(names) <= MOST_TICKS:
        turned = axis.axis_name == "x" and sum(map(len, names)) > 40
        labels = [plain(name, 6) for name in names]
        axis.set_ticks(range(len(names)), labels, rotation=45 * turned, size=7 if turned else None)


def plain(text: str, most: int) -> str:
    """Short, and neither mathematics nor hidden from a legend."""
    text = (
        text
        if len(text) <= most
        else f"…{text[1 - most :]}"
        if most > 12
        else f"{text[: most - 1]}…"
    )
    return " " * text.startswith("_") + text.replace("$", r"\$")


def mosaic(axes: Axes, rows: Sequence[np.ndarray], gap: float) -> None:
    """Image (row, column) is centred there in data coordinates, with `gap` of its height below."""
    _, height, width, channels = rows[0].shape
    down, across = round(height * (1 + gap)) + 1, width + max(1, width // 14)
    sheet = np.full((len(rows), down, max(map(len, rows)), across, 3), 255, np.uint8)
    for number, images in enumerate(rows):
        sheet[number, :height, : len(images), :width] = images[
            ..., : 3 if channels > 2 else 1
        ].swapaxes(0, 1)
    top = -height / down / 2
    extent = (-0.5, sheet.shape[2] - 0.5, len(rows) + top, top)
    axes.imshow(
        sheet.reshape(len(rows) * down, -1, 3),
        extent=extent,
        aspect=down / across,
        interpolation="nearest",
    )
    axes.set(xticks=[], yticks=[], frame_on=False)
