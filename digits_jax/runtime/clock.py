"""Timing a run, with separate totals for loading, compiling, training and evaluating.

JAX compiles a function the first time that it is called, in the middle of training or evaluating.
That can take longer than the work itself. The clock asks JAX when it was compiling, and counts
those seconds separately.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from jax import monitoring

# "compile" is not among these, because the clock measures it within each of them.
Phase = Literal["load", "train", "evaluate"]

_COMPILE_EVENT_PREFIX = "/jax/core/compile/"


class Clock:
    """A stopwatch for one run, which starts when it is made.

    Example:
        clock = Clock()
        with clock.phase("train"):
            ...
        print(clock.seconds()["train"])
    """

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds = {"load": 0.0, "compile": 0.0, "train": 0.0, "evaluate": 0.0}

    @contextmanager
    def phase(self, name: Phase) -> Iterator[None]:
        """Add the time of a `with` block to a phase. Any time spent compiling goes to "compile".

        A call to JAX returns before its result has been computed. So the block must wait for its
        own results, for example with `jax.block_until_ready`, or their time is missed.

        Args:
            name: The phase that the block belongs to.
        """
        compile_spans: list[tuple[float, float]] = []
        block_began = time.time()  # JAX gives its events' times by this clock.

        def record_event(event: str, start_time: float, end_time: float, **_: str | int) -> None:
            if event.startswith(_COMPILE_EVENT_PREFIX):
                # Another thread may have started to compile before this block began.
                compile_spans.append((max(start_time, block_began), end_time))

        monitoring.register_event_time_span_listener(record_event)
        start = time.perf_counter()
        try:
            yield
        finally:
            elapsed = time.perf_counter() - start
            compiling = _count_covered_seconds(compile_spans)
            monitoring.unregister_event_time_span_listener(record_event)
            self._seconds["compile"] += compiling
            self._seconds[name] += elapsed - compiling

    def add(self, earlier: Mapping[str, float]) -> None:
        """Add the time of an earlier part of the same run, such as the part before a resume.

        Args:
            earlier: What `seconds` returned at the end of that part.
        """
        self._start -= earlier["total"]
        self._seconds = {name: value + earlier[name] for name, value in self._seconds.items()}

    def seconds(self) -> dict[str, float]:
        """Give the seconds so far under "load", "compile", "train", "evaluate" and "total"."""
        return {**self._seconds, "total": time.perf_counter() - self._start}


def _count_covered_seconds(spans: list[tuple[float, float]]) -> float:
    """Add up the lengths of (start, end) spans, counting the time in which they overlap once.

    They overlap when a function that is being compiled calls another.
    """
    total = 0.0
    latest_end = 0.0
    for start, end in sorted(spans):
        uncounted_start = max(start, latest_end)
        total += max(0.0, end - uncounted_start)
        latest_end = max(latest_end, end)
    return total
