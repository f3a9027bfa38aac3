"""Whether a difference in accuracy is more than the luck of the images, or of the seeds."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.05
_Z = 1.959964


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for an accuracy, over the draw of the images."""
    middle = (right + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0, middle - reach), min(1, middle + reach)


def over_images(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """The p-value of a paired test, from whether each seed (a row) got each image right.

    For a seed each it is McNemar's exact test. Else it is a t-test of each image's mean difference.
    """
    from scipy.special import bdtr

    differences = first.mean(0) - second.mean(0)
    if len(first) == len(second) == 1:
        wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
        return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))
    count = len(differences)
    return _two_sided(differences.mean(), differences.var() / max(1, count - 1), count - 1)


def over_seeds(first: Sequence[float], second: Sequence[float]) -> float:
    """The p-value of Welch's test. A lone accuracy is one that no seed changes."""
    shares = [(np.var(s, ddof=1) / len(s), len(s) - 1) for s in (first, second) if len(s) > 1]
    variance = sum(share for share, _ in shares)
    freedom = variance**2 / (sum(share**2 / degrees for share, degrees in shares) or 1)
    return _two_sided(fmean(first) - fmean(second), variance, freedom)


def _two_sided(difference: float, variance: float, freedom: float) -> float:
    from scipy.special import stdtr

    if variance < 1e-20:
        return float(abs(difference) < 1e-12)
    return 2 * float(stdtr(freedom, -abs(difference) / math.sqrt(variance)))
