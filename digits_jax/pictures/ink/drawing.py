"""Drawing a mark as a model's training images are drawn."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from digits_jax.pictures.ink.components import Component
from digits_jax.pictures.ink.paper import Map
from digits_jax.pictures.style import Ink, stroke_width

_WORKING_SIZE = 72


def drawn(mark: Component, ink: Map, style: Ink, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """At the style's size and colours, no thinner than its stroke, and centred by its mass."""
    strokes = _cut_out(mark, ink)
    height, width = strokes.shape
    if style.widest and width > style.widest * height:
        strokes = _resized(strokes, [height, max(1, round(style.widest * height))])
    strokes = _thickened(strokes, style.stroke)
    scale = style.size * min(shape[:2]) / max(strokes.shape)
    size = [max(1, round(side * scale)) for side in strokes.shape]
    small = _resized(strokes, size)
    small /= small.max()
    canvas, centre = np.zeros(shape[:2], np.float32), ndimage.center_of_mass(small)
    top, left = (
        int(np.clip(round(frame / 2 - middle), 0, frame - side))
        for frame, side, middle in zip(shape[:2], size, centre, strict=True)
    )
    canvas[top : top + size[0], left : left + size[1]] = small
    pixels = style.background + canvas[..., None] * np.subtract(style.colour, style.background)
    return pixels.round().astype(np.uint8)


def _cut_out(mark: Component, ink: Map) -> Map:
    """The mark alone, from 0 to 1, at the working size."""
    own = np.zeros((mark.height, mark.width), np.float32)
    own[mark.rows - mark.top, mark.columns - mark.left] = strengths = ink[mark.rows, mark.columns]
    own = np.minimum(own / np.quantile(strengths, 0.65), 1)
    scale = _WORKING_SIZE / max(own.shape)
    if mark.stroke * scale < 2:  # Shrinking would fade it.
        reach = int(1 / scale) + 1
        own = ndimage.maximum_filter(np.pad(own, reach), 2 * reach - 1)
    return _resized(own, [max(1, round(side * scale)) for side in own.shape])


def _thickened(strokes: Map, share: float) -> Map:
    width = stroke_width(strokes > 0.5)
    # Thickening makes the mark larger too.
    if (radius := (share * max(strokes.shape) - width) / (1 - min(share, 0.5)) / 2) < 1:
        return strokes
    reach = int(radius)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius
    return ndimage.maximum_filter(np.pad(strokes, reach), footprint=disc)


def _resized(strokes: Map, size: list[int]) -> Map:
    picture = Image.fromarray(strokes).resize((size[1], size[0]), Image.Resampling.HAMMING)
    return np.array(picture).clip(0)
