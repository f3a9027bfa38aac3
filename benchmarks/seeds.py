"""Measuring over seeds: 10 for a run under 10 s, 3 under 5 minutes, else one."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

from benchmarks.contenders import Contender
from benchmarks.session import Job, Row, Session
from benchmarks.summary import grouped
from benchmarks.work import Work


class Entry(NamedTuple):
    work: str
    job: Callable[[int], Job]  # From a seed.
    most: int = 10


def over_seeds(session: Session, section: str, entries: Sequence[Entry]) -> None:
    """The entries take turns at each seed. Seeds that are already on record aren't run again."""
    caches = [session.new_cache() for _ in entries]
    for seed in count():
        unfinished = False
        for entry, cache in zip(entries, caches, strict=True):
            job = entry.job(seed)
            rows = grouped(session.record, section).get((entry.work, job.contender.name), [])
            if not rows or seed < min(_wanted(session, rows[0]), session.seeds or entry.most):
                unfinished = True
                if seed >= len(rows):
                    session.measure(section, entry.work, job, cache, round=seed)
        if not unfinished:
            return


def _wanted(session: Session, first: Row) -> int:
    if session.seeds or session.quick or "missing" in first:
        return session.seeds or 1
    seconds = first["process"] - first["compile"]
    return 1 if seconds >= 300 else 3 if seconds >= 10 else 10


def on_work(contender: Contender, task: str, work: Work, **arguments: Any) -> Callable[[int], Job]:
    return lambda seed: Job(contender, task, {"work": str(work.folder), "seed": seed, **arguments})
