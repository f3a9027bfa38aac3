"""Deciding whether one config is really less accurate than another, or was only unlucky.

`evaluation/significance.py` explains the two statistical tests and their p-values. This module
runs those that the saved runs allow, and puts the outcome into words.
"""

from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from digits_jax.evaluation import significance
from digits_jax.report.comparison import Difference, Entry


def measure_difference(best: Entry, other: Entry, comparisons: int) -> Difference:
    """Measure how far an entry is behind the best one, and test whether that is more than luck.

    Args:
        best: The most accurate entry.
        other: An entry that was scored on the same images.
        comparisons: How many entries are being compared with the best. The more there are, the
            smaller a p-value has to be.

    Returns:
        The gap in accuracy, the p-values, and a verdict. It is "real" only if both tests pass.
    """
    p_images = None
    best_correct = _find_correct_predictions(best)
    other_correct = _find_correct_predictions(other)
    if best_correct is not None and other_correct is not None:
        p_images = significance.p_value_over_images(best_correct, other_correct)

    p_seeds = None
    if _shows_effect_of_seed(best) and _shows_effect_of_seed(other):
        p_seeds = significance.p_value_over_seeds(best.accuracies, other.accuracies)

    level = significance.compute_bonferroni_level(comparisons)
    verdict = _choose_verdict(p_images, p_seeds, level)
    behind = fmean(best.accuracies) - fmean(other.accuracies)
    return Difference(other.name, behind, p_images, p_seeds, verdict)


def _find_correct_predictions(entry: Entry) -> NDArray[np.bool_] | None:
    """Mark which images each run got right, a row for each run. Give None if one has no record.

    A reader gets an image right only if it reads the whole string exactly.
    """
    rows = []
    for run in entry.runs:
        if run.examples is None:
            return None
        rows.append(run.examples.predicted == run.examples.labels)
    return np.array(rows)


def _shows_effect_of_seed(entry: Entry) -> bool:
    """Check that an entry has several seeds, or is a KNN, which gives the same with any seed."""
    return len(entry.runs) > 1 or entry.runs[0].fields["model.name"] == "knn"


def _choose_verdict(p_images: float | None, p_seeds: float | None, level: float) -> str:
    """Put the two tests' outcome into words. A test passes if its p-value is below `level`."""
    if p_images is None:
        return "untested: a run kept no predictions"
    if p_images >= level or (p_seeds is not None and p_seeds >= level):
        return "within chance"
    if p_seeds is None:
        return "real for these seeds; run more"
    return "real"
