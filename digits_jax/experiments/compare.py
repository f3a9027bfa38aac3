"""Runs side by side, and whether their differences are real."""

import json
import os
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from digits_jax.evaluation import significance
from digits_jax.report.tables import NONE, Table, wall_clock_table
from digits_jax.storage.run_folder import RESULTS, settings
from digits_jax.storage.saved_run import Folder, SavedRun

BEST = "best"  # In a sweep's folder, where its winner's runs are.


class Entry(NamedTuple):
    """A config, with a run for each seed."""

    name: str
    runs: list[SavedRun]

    @property
    def accuracies(self) -> list[float]:
        return [run.results["accuracy"] for run in self.runs if run.results["accuracy"] is not None]

    @property
    def whole(self) -> bool:
        """Only then is it ranked: a mean of the seeds that survived would flatter it."""
        finished = all(run.results["status"] == "finished" for run in self.runs)
        return finished and len(self.accuracies) == len(self.runs)


class Difference(NamedTuple):
    """An entry against the best on the same images. A p-value is None if it can't be had."""

    name: str
    behind: float
    p_images: float | None
    p_seeds: float | None
    verdict: str


class Ranking(NamedTuple):
    """Entries that were scored on the same images, the best first."""

    data: str
    entries: list[Entry]
    differences: list[Difference]


class Comparison(NamedTuple):
    rankings: list[Ranking]

    def tables(self) -> list[Table]:
        tables = []
        for data, entries, differences in self.rankings:
            results = {entry.name: [run.results for run in entry.runs] for entry in entries}
            tables.append(wall_clock_table(results, data))
            rows = [
                (name, f"{100 * behind:.2f}", *map(_p_value, ps), verdict)
                for name, behind, *ps, verdict in differences
            ]
            level = significance.LEVEL / max(1, len(rows))
            header = ("run", "points behind", "p, images", "p, seeds", "the difference is")
            tables.append(Table(header, rows, f"Against {entries[0].name}, at p < {level:.2g}"))
        return [table for table in tables if table.rows]

    def differing_fields(self) -> Table:
        entries = [entry for ranking in self.rankings for entry in ranking.entries]
        configs = [_identity(entry.runs[0]) for entry in entries]
        names = dict.fromkeys(name for config in configs for name in config)
        rows = [(name, *(str(config.get(name, "-")) for config in configs)) for name in names]
        differing = [row for row in rows if len(set(row[1:])) > 1]
        return Table(("field", *(entry.name for entry in entries)), differing, "Fields that differ")


def compare(runs: Iterable[Folder]) -> Comparison:
    """Runs that differ only in their seed count as one entry. A folder of runs stands for them all,
    and a sweep's for its winner's.
    """
    folders = {each.resolve(): each for given in runs for each in _expanded(Path(given))}
    groups: dict[tuple[str, int], dict[int, SavedRun]] = {}
    for run in map(SavedRun.open, folders.values()):
        key, seed = json.dumps([_identity(run), _held_out(run)], sort_keys=True), run.fields["seed"]
        # A seed that is run again adds no evidence, so it starts another entry.
        repeat = next(n for n in count() if seed not in groups.get((key, n), {}))
        groups.setdefault((key, repeat), {})[seed] = run
    seeds = [list(group.values()) for group in groups.values()]
    paths = [[str(run.folder) for run in each] for each in seeds]
    names = list(map(os.path.commonprefix, paths))
    return ranked(
        Entry(_name(name, each, names), each) for name, each in zip(names, seeds, strict=True)
    )


def ranked(entries: Iterable[Entry]) -> Comparison:
    """Entries that were scored on different images are in different rankings."""
    groups: dict[tuple[Any, ...], list[Entry]] = {}
    for entry in entries:
        groups.setdefault(_held_out(entry.runs[0]), []).append(entry)
    rankings = []
    for (split, fingerprint), group in groups.items():
        group.sort(key=lambda entry: -fmean(entry.accuracies) if entry.whole else 1)
        best, *others = [entry for entry in group if entry.whole] or group[:1]
        run = best.runs[0]
        data = "Nothing held out"
        if split:
            size = run.results["sizes"][split]
            data = f"{run.fields['data.source']}: {size:,} {split} images ({fingerprint})"
        rankings.append(Ranking(data, group, [_difference(best, e, len(others)) for e in others]))
    return Comparison(rankings)


def _difference(best: Entry, other: Entry, comparisons: int) -> Difference:
    """Real means that both tests pass, at a level divided among the comparisons (Bonferroni)."""
    pair, p_images, p_seeds = (best, other), None, None
    if all(run.examples for entry in pair for run in entry.runs):
        p_images = significance.over_images(*(_right(entry.runs) for entry in pair))
    if all(len(entry.runs) > 1 or entry.runs[0].fields["model.name"] == "knn" for entry in pair):
        p_seeds = significance.over_seeds(best.accuracies, other.accuracies)
    if p_images is None:
        verdict = "untested: a run before 0.3.0 kept no predictions"
    elif max(p_images, p_seeds or 0) >= significance.LEVEL / comparisons:
        verdict = "within chance"
    else:
        verdict = "real for these seeds; run more" if p_seeds is None else "real"
    behind = fmean(best.accuracies) - fmean(other.accuracies)
    return Difference(other.name, behind, p_images, p_seeds, verdict)


def _p_value(p: float | None) -> str:
    return NONE if p is None else "< 1e-09" if p < 1e-9 else f"{p:.2g}"


def _right(runs: Sequence[SavedRun]) -> np.ndarray:
    return np.array([r.examples.predicted == r.examples.labels for r in runs if r.examples])


def _held_out(run: SavedRun) -> tuple[Any, ...]:
    return (split := run.results["split"]), run.results["fingerprints"].get(split)


def _identity(run: SavedRun) -> dict[str, Any]:
    fields = {name: value for name, value in settings(run.fields).items() if name != "seed"}
    hashes = " ".join(run.results.get(key) or "" for key in ("code", "network_code")).strip()
    code = {"the model's code": hashes} if hashes else {}
    return fields | code | {"the training images": run.results["fingerprints"]["train"]}


def _expanded(folder: Path) -> list[Path]:
    folder = folder.expanduser()
    if (folder / RESULTS).exists():
        return [folder]
    inside = sorted(folder.glob(f"{BEST}/*/{RESULTS}")) or sorted(folder.glob(f"*/{RESULTS}"))
    return [path.parent for path in inside] or [folder]


def _name(prefix: str, runs: list[SavedRun], prefixes: list[str]) -> str:
    if len(runs) == 1:
        return prefix
    if prefixes.count(prefix) > 1 or not prefix:
        return f"{runs[0].folder} and others"
    folder = runs[0].folder.parent
    alone = folder.name == BEST and sum(p.startswith(str(folder)) for p in prefixes) == 1
    return str(folder.parent) if alone else f"{prefix}*"
