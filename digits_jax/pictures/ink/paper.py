"""Telling ink from paper, however uneven the light is.

No single grey level separates them, since paper in shadow can be darker than ink in the light. So
each pixel is compared with the paper around it. The paper is estimated by a closing (see
`morphology.py`), which fills in narrow dark parts such as strokes, and keeps wide ones such as
shadows. The result is an *ink map*, which all the later steps work on.
"""

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.geometry import stroke_width
from digits_jax.pictures.ink.morphology import apply_closing, make_odd

# An array of shape (height, width) that holds the strength of the ink at each pixel. It is about 0
# for bare paper, and nearly 1 for black ink on white paper.
InkMap = NDArray[np.float32]

# This is added to a grey level before dividing by it, so that nearly black areas don't magnify
# tiny differences.
DARKNESS_OFFSET = 16.0

# A picture is tightly cropped if more than this share of its rows holds ink.
_TIGHT_CROP_ROW_SHARE = 0.7
# The second closing's window is this many stroke widths, plus this many pixels.
_WINDOW_IN_STROKES = 5
_WINDOW_MARGIN = 6
# A second closing is worth its time only if its window is this many times narrower.
_MIN_NARROWING = 1.5

# Most of a picture is paper, so these low quantiles of an ink map are free of ink.
_LOW_PAPER_QUANTILE = 0.05
_PAPER_QUANTILE = 0.3
# In a normal distribution, those two quantiles lie this many standard deviations apart.
_DEVIATIONS_BETWEEN_QUANTILES = 1.1
# Ink must stand out from the paper by this many of the paper's own standard deviations.
_NOISE_DEVIATIONS = 8
_FAINTEST_INK = 0.05  # Even on perfectly clean paper, nothing weaker counts as ink.
_SAMPLE_SIZE = 10_000  # Quantiles are taken from roughly this many pixels.

# A speck may be stronger than any stroke. So the peak strength must be reached by one pixel for
# every 16 in the picture's longer side, and by at least 3.
_SIDE_PER_PEAK_PIXEL = 16
_MIN_PEAK_PIXELS = 3


def make_ink_map(grey: NDArray[np.uint8]) -> InkMap:
    """Measure how much darker each pixel is than the paper around it.

    The closing's window must be wider than the strokes, but the narrower it is, the better it
    follows shadows. So a first closing with a wide window finds how wide the strokes are, and a
    second uses a window that suits them.

    Args:
        grey: A picture of shape (height, width), with dark ink on light paper.

    Returns:
        The ink map.
    """
    wide_window = max(min(grey.shape) / 2, max(grey.shape) / 8)
    ink = _compare_with_paper(grey, wide_window, tightly_cropped=False)

    is_strong = ink > measure_peak_strength(ink) / 2
    tightly_cropped = is_strong.any(axis=1).mean() > _TIGHT_CROP_ROW_SHARE
    window_for_strokes = _WINDOW_IN_STROKES * stroke_width(is_strong) + _WINDOW_MARGIN
    window = min(max(window_for_strokes, wide_window / 4), wide_window)
    if tightly_cropped or window < wide_window / _MIN_NARROWING:
        return _compare_with_paper(grey, window, tightly_cropped=tightly_cropped)
    return ink


def measure_peak_strength(ink: InkMap) -> float:
    """Measure the strength of the strongest stroke, ignoring specks.

    Args:
        ink: An ink map.

    Returns:
        The highest strength that is reached by too many pixels for them to be a speck.
    """
    count = max(_MIN_PEAK_PIXELS, max(ink.shape) // _SIDE_PER_PEAK_PIXEL)
    count = min(count, ink.size)
    # The strong pixels are nearly always enough, and far quicker to search than all of them.
    candidates = ink[ink >= ink.max() / 2]
    if len(candidates) < count:
        candidates = ink.ravel()
    return float(np.partition(candidates, -count)[-count])


def measure_noise_level(ink: InkMap) -> float:
    """Measure how strong a stroke must be to stand out from the paper's texture and camera noise.

    Args:
        ink: An ink map.

    Returns:
        The noise level: a strength that bare paper almost never reaches.
    """
    low, high = np.quantile(_sample_pixels(ink), (_LOW_PAPER_QUANTILE, _PAPER_QUANTILE))
    level = _NOISE_DEVIATIONS * float(high - low) / _DEVIATIONS_BETWEEN_QUANTILES
    return max(_FAINTEST_INK, level)


def is_wide(ink: InkMap) -> bool:
    """Tell whether a picture has the proportions of a single line of writing.

    Args:
        ink: The picture's ink map.

    Returns:
        Whether it is more than twice as wide as it is high.
    """
    height, width = ink.shape
    return width > 2 * height


def _compare_with_paper(grey: NDArray[np.uint8], window: float, *, tightly_cropped: bool) -> InkMap:
    """Make an ink map, with the paper estimated by one closing."""
    paper = apply_closing(grey, make_odd(window), tightly_cropped=tightly_cropped)
    ink = (paper - grey) / (paper + np.float32(DARKNESS_OFFSET))
    # The closing follows the brightest specks of noise, which makes even bare paper seem a little
    # inked. Subtract that.
    return ink - np.quantile(_sample_pixels(ink), _PAPER_QUANTILE)


def _sample_pixels(ink: InkMap) -> NDArray[np.float32]:
    """Pick evenly spaced pixels. An odd step is less likely to keep to the same few columns."""
    return ink.ravel()[:: make_odd(ink.size // _SAMPLE_SIZE)]
