"""A wall clock that keeps loading, compiling, training and evaluating apart."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from jax import monitoring

Phase = Literal["load", "train", "evaluate"]


class Clock:
    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._seconds = dict.fromkeys(("load", "compile", "train", "evaluate"), 0.0)

    @contextmanager
    def phase(self, name: Phase) -> Iterator[None]:
        """Charge a block to `name`, but for the time that JAX spends tracing and compiling.

        The block must wait for its own results, since JAX runs ahead of Python.
        """
        spans, began = list[tuple[float, float]](), time.time()

        def listen(event: str, start_time: float, end_time: float, **_: str | int) -> None:
            if event.startswith("/jax/core/compile/"):
                spans.append((max(start_time, began), end_time))  # Another thread's may be older.

        monitoring.register_event_time_span_listener(listen)
        start = time.perf_counter()
        try:
            yield
        finally:
            elapsed, compiling = time.perf_counter() - start, _covered(spans)
            monitoring.unregister_event_time_span_listener(listen)
            self._seconds["compile"] += compiling
            self._seconds[name] += elapsed - compiling

    def add(self, earlier: Mapping[str, float]) -> None:
        """The `seconds` of an earlier part of the same run."""
        self._start -= earlier["total"]
        self._seconds = {name: value + earlier[name] for name, value in self._seconds.items()}

    def seconds(self) -> dict[str, float]:
        return {**self._seconds, "total": time.perf_counter() - self._start}


def _covered(spans: list[tuple[float, float]]) -> float:
    """The length of the spans' union. They nest, as one traced function calls another."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
