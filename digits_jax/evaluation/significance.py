"""Statistical tests of whether a difference in accuracy is real, or only luck.

There are two kinds of luck: which images happen to be in the test set, and which random seed a
model was trained with. There is a test for each, and each gives a p-value. That is the probability
of seeing a difference at least this large if the two models were really equally good. So a small
p-value suggests that the difference is real.

`scipy.stats` has all of these tests, but it takes over a second to import. We use the much smaller
`scipy.special`, and import even that only when it is needed.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

SIGNIFICANCE_LEVEL = 0.05  # By convention, a p-value below this counts as a real difference.

_Z_95 = 1.959964  # 95% of a normal distribution is within this many standard deviations.

# Anything smaller than these is only rounding error, and counts as zero.
_NEGLIGIBLE_VARIANCE = 1e-20
_NEGLIGIBLE_DIFFERENCE = 1e-12


def compute_wilson_interval(correct: int, count: int) -> tuple[float, float]:
    """Compute Wilson's 95% confidence interval for an accuracy.

    It shows how much the accuracy could differ on other images of the same kind.

    Args:
        correct: How many images the model got right.
        count: How many images there were.

    Returns:
        The lower and upper ends of the interval, between 0 and 1.
    """
    z_squared = _Z_95**2
    centre = (correct + z_squared / 2) / (count + z_squared)
    variance = correct * (count - correct) / count
    half_width = _Z_95 * math.sqrt(variance + z_squared / 4) / (count + z_squared)
    return max(0, centre - half_width), min(1, centre + half_width)


def compute_bonferroni_level(comparisons: int) -> float:
    """Give the p-value below which one of several differences counts as real.

    The more comparisons are made, the likelier it is that one passes by luck. Bonferroni's
    correction makes up for this by dividing the significance level among them.

    Args:
        comparisons: How many differences are being tested.

    Returns:
        The significance level for each of them.
    """
    return SIGNIFICANCE_LEVEL / max(1, comparisons)


def p_value_over_images(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """Test whether two models differ by more than the choice of test images could explain.

    The test is paired: it compares the models image by image. If each has one seed, it is
    McNemar's exact test. Otherwise it is a t-test of each image's difference, averaged over seeds.

    Args:
        first: Whether the first model got each image right, with the shape (seeds, images).
        second: The same for the second model, on the same images. It may have more or fewer seeds.

    Returns:
        The p-value.
    """
    differences = first.mean(axis=0) - second.mean(axis=0)
    if len(first) == len(second) == 1:
        wins = int((differences > 0).sum())
        losses = int((differences < 0).sum())
        return _run_mcnemar_test(wins, losses)
    degrees_of_freedom = len(differences) - 1
    # This equals the sample variance (`ddof=1`) divided by the number of images.
    variance_of_mean = differences.var() / max(1, degrees_of_freedom)
    return _run_t_test(differences.mean(), variance_of_mean, degrees_of_freedom)


def p_value_over_seeds(first: Sequence[float], second: Sequence[float]) -> float:
    """Test whether two models differ by more than the choice of seeds could explain.

    This is Welch's t-test, which doesn't assume that the two vary equally from seed to seed.

    Args:
        first: The first model's accuracy with each seed. A single accuracy is taken to be exact,
            so give one only for a model that doesn't depend on its seed.
        second: The same for the second model.

    Returns:
        The p-value.
    """
    variance = 0.0
    denominator = 0.0  # This belongs to the Welch-Satterthwaite formula for the degrees of freedom.
    for accuracies in (first, second):
        seeds = len(accuracies)
        if seeds > 1:
            variance_of_mean = np.var(accuracies, ddof=1) / seeds
            variance += variance_of_mean
            denominator += variance_of_mean**2 / (seeds - 1)
    degrees_of_freedom = variance**2 / denominator if denominator else 0.0
    return _run_t_test(fmean(first) - fmean(second), variance, degrees_of_freedom)


def _run_mcnemar_test(wins: int, losses: int) -> float:
    """Find the probability that tosses of a fair coin would be split at least this unevenly."""
    from scipy.special import bdtr as binomial_cdf

    one_tail = float(binomial_cdf(min(wins, losses), wins + losses, 0.5))
    return min(1.0, 2 * one_tail)


def _run_t_test(difference: float, variance: float, degrees_of_freedom: float) -> float:
    """Find the two-sided p-value of a difference whose estimate has this variance."""
    from scipy.special import stdtr as student_t_cdf

    if variance < _NEGLIGIBLE_VARIANCE:  # Nothing varies, so any difference at all is real.
        return 1.0 if abs(difference) < _NEGLIGIBLE_DIFFERENCE else 0.0
    t_statistic = abs(difference) / math.sqrt(variance)
    return 2 * float(student_t_cdf(degrees_of_freedom, -t_statistic))
