"""Morphological closing and opening: two filters that remove the narrow parts of a grey image.

A *closing* first replaces each pixel with the brightest in a square window around it, and then with
the darkest. The first step wipes out any dark part that is narrower than the window, and shrinks
wider ones. The second grows the wider ones back. So pen strokes vanish, but a shadow stays.

An *opening* does the same to narrow bright parts.
"""

import numpy as np
from numpy.typing import NDArray


def apply_closing(
    grey: NDArray[np.uint8], window: int, *, tightly_cropped: bool = False
) -> NDArray[np.uint8]:
    """Fill in the dark parts of an image that are narrower than a window.

    Args:
        grey: An image of shape (height, width).
        window: The window's side in pixels, which must be odd.
        tightly_cropped: Whether the picture was cropped so close that strokes touch its border.
            If not, whatever is dark at the border is assumed to go on beyond it, as a shadow does,
            and so it is not filled in.

    Returns:
        An image of the same shape, in which no pixel is darker than before.
    """
    # Each filter makes the image smaller by this much on every side, so it is padded first.
    radius = window // 2
    if tightly_cropped:
        brightest = _filter_windows(np.maximum, np.pad(grey, radius, "edge"), window)
        brightest = np.pad(brightest, radius, "edge")
    else:
        brightest = _filter_windows(np.maximum, np.pad(grey, 2 * radius, "edge"), window)
    return _filter_windows(np.minimum, brightest, window)


def apply_opening(grey: NDArray[np.uint8], window: int) -> NDArray[np.uint8]:
    """Remove the bright parts of an image that are narrower than a window.

    Args:
        grey: An image of shape (height, width).
        window: The window's side in pixels, which must be odd.

    Returns:
        An image of the same shape, in which no pixel is brighter than before.
    """
    return 255 - apply_closing(255 - grey, window)


def make_odd(length: float) -> int:
    """Turn a length into an odd number, as a window needs in order to have a middle pixel.

    Args:
        length: A length that is not negative.

    Returns:
        Its whole part, plus 1 if that is even.
    """
    return 2 * (int(length) // 2) + 1


def _filter_windows(extreme: np.ufunc, grey: NDArray[np.uint8], window: int) -> NDArray[np.uint8]:
    """Take the maximum or the minimum of every square window that lies wholly in the image."""
    # Each pass combines overlapping or adjacent windows into one of up to twice their side, so few
    # passes are needed. On bytes, this is far faster than SciPy's filters.
    side = 1
    while side < window:
        step = min(side, window - side)
        grey = extreme(grey[:-step], grey[step:])
        grey = extreme(grey[:, :-step], grey[:, step:])
        side += step
    return grey
