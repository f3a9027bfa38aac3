"""Repeats measurements with different random seeds, to show how much their results vary.

A fast run gets more seeds than a slow one: 10 if it takes under 10 seconds, 3 if it takes under
5 minutes, and otherwise one.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

from benchmarks.harness.jobs import Baseline, Job
from benchmarks.harness.record import Row, group_rows
from benchmarks.harness.session import Session
from benchmarks.harness.workload import Workload

MAX_SEEDS = 10
_SEEDS_FOR_A_MEDIUM_RUN = 3
_MEDIUM_RUN_SECONDS = 10
_LONG_RUN_SECONDS = 300


class SeededJob(NamedTuple):
    """A job that can be run with any seed.

    Attributes:
        workload_name: The workload's name in the tables.
        make_job: Takes a seed, and returns the job for it.
        max_seeds: The most seeds to run, unless the user asked for a number.
    """

    workload_name: str
    make_job: Callable[[int], Job]
    max_seeds: int = MAX_SEEDS


def seeded_job(
    workload_name: str, baseline: Baseline, function: str, workload: Workload, **arguments: Any
) -> SeededJob:
    """Describe a call of a baseline's function on a workload, for any seed.

    Args:
        workload_name: The workload's name in the tables.
        baseline: The program to run.
        function: The name of a function in the baseline's module.
        workload: The data and the settings that the function receives.
        **arguments: The function's other keyword arguments.

    Returns:
        The job, ready for `measure_over_seeds`.
    """

    def make_job(seed: int) -> Job:
        seeded = {"workload": str(workload.folder), "seed": seed}
        return Job(baseline, function, seeded | arguments)

    return SeededJob(workload_name, make_job)


def measure_over_seeds(session: Session, section: str, jobs: Sequence[SeededJob]) -> None:
    """Run each job with seed 0, then each with seed 1, and so on until all have had enough.

    A seed that is already in the record is not run again.

    Args:
        session: The session that takes and saves the measurements.
        section: The part of the record that the rows belong to.
        jobs: The jobs, which take turns.
    """
    caches = [session.new_compile_cache() for _ in jobs]
    for seed in count():
        seed_was_wanted = False
        for seeded, cache in zip(jobs, caches, strict=True):
            job = seeded.make_job(seed)
            groups = group_rows(session.record, section)
            rows = groups.get((seeded.workload_name, job.baseline.name), [])
            if rows and seed >= _seeds_wanted(session, rows[0], seeded.max_seeds):
                continue
            seed_was_wanted = True
            if seed >= len(rows):
                session.measure(section, seeded.workload_name, job, cache, round=seed)
        if not seed_was_wanted:
            return


def _seeds_wanted(session: Session, first_row: Row, max_seeds: int) -> int:
    """Decide how many seeds a job gets, from the time that its first seed took."""
    if session.seeds:
        return session.seeds
    if session.quick or "missing" in first_row:
        return 1
    seconds = first_row["process"] - first_row["compile"]
    if seconds >= _LONG_RUN_SECONDS:
        return 1
    if seconds >= _MEDIUM_RUN_SECONDS:
        return min(_SEEDS_FOR_A_MEDIUM_RUN, max_seeds)
    return max_seeds
