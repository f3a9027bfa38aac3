"""Comparing saved runs: which config is best, and whether the differences are real.

The steps are to open the runs, group those that differ only in their seed, rank the groups by
accuracy, and test each one's difference from the best. `report/comparison.py` has the types that
hold the result, and turns them into tables.
"""

from collections.abc import Iterable
from statistics import fmean

from digits_jax.experiments.differences import measure_difference
from digits_jax.experiments.run_groups import group_seeds, identify_held_out_images, open_runs
from digits_jax.report.comparison import Comparison, Entry, Ranking
from digits_jax.storage.saved_run import Folder


def compare(runs: Iterable[Folder]) -> Comparison:
    """Rank saved runs by accuracy. Runs that differ only in their seed count as one entry.

    Args:
        runs: The runs' folders. A folder that contains runs stands for all of them, and a sweep's
            folder stands for the runs of its best trial.

    Returns:
        The rankings, with a test of each entry's difference from the best.

    Raises:
        RunFolderError: A folder holds no finished run.
    """
    saved_runs = open_runs(runs)
    entries = group_seeds(saved_runs)
    return rank_entries(entries)


def rank_entries(entries: Iterable[Entry]) -> Comparison:
    """Rank entries by their mean accuracy, and test each one's difference from the best.

    Args:
        entries: The configs to compare, each with its runs.

    Returns:
        A ranking for each set of images that the entries were scored on, because accuracies on
        different images can't be compared. Readers and classifiers are never ranked together.
    """
    entries_by_images: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        run = entry.runs[0]
        images = (*identify_held_out_images(run), run.is_reader)
        entries_by_images.setdefault(images, []).append(entry)
    return Comparison([_rank_on_same_images(group) for group in entries_by_images.values()])


def _rank_on_same_images(entries: list[Entry]) -> Ranking:
    """Rank entries that were scored on the same images. Any with a failed run come last."""
    finished = [entry for entry in entries if entry.all_finished]
    failed = [entry for entry in entries if not entry.all_finished]
    finished.sort(key=_measure_merit, reverse=True)
    in_order = finished + failed

    best = in_order[0]
    others = finished[1:]
    differences = [measure_difference(best, other, len(others)) for other in others]
    return Ranking(_describe_images(best), in_order, differences)


def _measure_merit(entry: Entry) -> tuple[float, float]:
    """Give what entries are sorted by. Of equally accurate readers, fewer wrong characters wins."""
    return fmean(entry.accuracies), -fmean(entry.character_error_rates or [0])


def _describe_images(entry: Entry) -> str:
    """Say which images an entry was scored on, for the title of a table."""
    run = entry.runs[0]
    split, fingerprint = identify_held_out_images(run)
    if not split:
        return "Nothing held out"
    size = run.results["sizes"][split]
    images = f"{run.fields['data.source']}: {size:,} {split} images ({fingerprint})"
    return f"{images}, read as whole strings" if run.is_reader else images
