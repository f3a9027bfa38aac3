"""Telling ink from paper, whatever their colours and the light."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

from digits_jax.pictures.decoder import as_pixels
from digits_jax.pictures.style import border, stroke_width

Map = NDArray[np.float32]

_FAINTEST = 0.05  # The least contrast that counts as ink.
_NOISE_WIDTHS = 8  # How many of the paper's own standard deviations ink must stand out by.
# The median's window, in 24ths of the picture; what counts as narrow; and the weight of that view.
_SCALES = ((5, 1 / 12, 1), (13, 1 / 3, 0.1))


def dark_on_light(picture: Image.Image) -> NDArray[np.uint8]:
    """Grey along the direction from the ink's colour to the paper's.

    Ink is what, at its edges, is both off the local median and narrow. The median alone would count
    a sheet on a desk, and narrowness alone the paper between two lines.
    """
    small = picture.reduce(-(-max(picture.size) // 200))
    pixels = as_pixels(small)
    coarse = as_pixels(ImageOps.contain(small, (24, 24), Image.Resampling.NEAREST))
    edges = sum(abs(np.gradient(pixels.astype(np.float32), axis=axis)).sum(2) for axis in (0, 1))
    towards_paper = np.zeros(pixels.shape[2])
    for channel, background in enumerate(np.median(border(pixels[None]), (0, 1))):
        levels = pixels[..., channel]
        for cells, share, weight in _SCALES:
            median = ndimage.median_filter(
                coarse[..., channel], cells, None, None, "constant", background
            )
            around = np.asarray(
                Image.fromarray(median).resize(small.size, Image.Resampling.BILINEAR)
            )
            window = int(share * max(small.size)) | 1
            around = around.clip(255 - _closed(255 - levels, window), _closed(levels, window))
            towards_paper[channel] += weight * np.vdot(edges, around - levels.astype(float))
    if picture.mode == "L":
        grey = np.asarray(picture if towards_paper[0] >= 0 else ImageOps.invert(picture))
    else:
        weights = towards_paper / (abs(towards_paper).sum() or 1)
        grey = np.asarray(picture.convert("L", (*weights, -255 * weights[weights < 0].sum())))
    dim = min(grey.shape) > 100 and np.median(abs(np.diff(grey[::16].astype(int)))) > 4
    return ndimage.gaussian_filter(grey, 1.2) if dim else grey  # A dim photo is noisy.


def ink_map(grey: NDArray[np.uint8]) -> Map:
    """How much darker each pixel is than the paper around it, from 0 to 1.

    The paper is the picture with its narrow dark parts closed over, so a shadow is paper. How
    narrow follows from the strokes that a wider closing finds.
    """
    window = max(min(grey.shape) / 2, max(grey.shape) / 8)
    ink = _below_paper(grey, window, cropped=False)
    strong = ink > peak(ink) / 2
    cropped = strong.any(1).mean() > 0.7
    narrower = max(5 * stroke_width(strong) + 6, window / 4)
    if cropped or narrower < window / 1.5:
        return _below_paper(grey, min(window, narrower), cropped=cropped)
    return ink


def peak(ink: Map) -> float:
    """The strength of the strongest stroke: too many pixels reach it for a speck."""
    count = min(ink.size, max(3, max(ink.shape) // 16))
    strong = ink[ink >= ink.max() / 2]  # Nearly always enough, and far fewer to partition.
    return float(np.partition(strong if len(strong) >= count else ink, -count, axis=None)[-count])


def grain(ink: Map) -> float:
    """What a stroke must pass to be more than the paper's texture, or the sensor's noise."""
    low, middle = np.quantile(_sample(ink), (0.05, 0.3))  # From below, where there is no ink.
    return max(_FAINTEST, _NOISE_WIDTHS * float(middle - low) / 1.1)


def _closed(grey: NDArray[np.uint8], window: int, *, cropped: bool = False) -> NDArray[np.uint8]:
    """What is dark at the border goes on beyond it, as a shadow does, but not in a tight crop."""
    half = window // 2
    widened = _sliding(np.maximum, np.pad(grey, half if cropped else 2 * half, "edge"), window)
    return _sliding(np.minimum, np.pad(widened, half, "edge") if cropped else widened, window)


def _sliding(extreme: np.ufunc, grey: NDArray[np.uint8], window: int) -> NDArray[np.uint8]:
    """Over each whole window, by doubling. On bytes, that is far faster than SciPy's filter."""
    covered = 1
    while (step := min(covered, window - covered)) > 0:
        grey = extreme(grey[:-step], grey[step:])
        grey = extreme(grey[:, :-step], grey[:, step:])
        covered += step
    return grey


def _below_paper(grey: NDArray[np.uint8], window: float, *, cropped: bool) -> Map:
    paper = _closed(grey, int(window) | 1, cropped=cropped)
    ink = (paper - grey) / (paper + np.float32(16))
    return ink - np.quantile(_sample(ink), 0.3)  # The closing rides on top of the noise.


def _sample(ink: Map) -> NDArray[Any]:
    return ink.ravel()[:: ink.size // 20_000 * 2 + 1]
