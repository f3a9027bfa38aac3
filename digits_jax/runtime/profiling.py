"""Profiling the start of a run, for `digits-jax train --profile`.

JAX's profiler records a "trace": a timeline of every operation that ran, and how long it took. It
can be viewed in Perfetto or TensorBoard.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax

from digits_jax.runtime.progress import Progress

_STEPS_TO_TRACE = 200  # The trace of a whole run could fill the memory.


@contextmanager
def record_trace(folder: Path, progress: Progress) -> Iterator[Progress]:
    """Record a trace of a `with` block, up to about its first 200 training steps.

    Args:
        folder: Where to save the trace.
        progress: The function that the block would otherwise report its progress to.

    Yields:
        The function that the block must report to instead. It passes each report on to `progress`,
        and ends the trace once it has seen enough training steps.
    """
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0  # Don't record calls to Python functions.
    first_step: int | None = None  # A resumed run doesn't start from step 0.

    # An ExitStack lets the trace be ended before the block ends.
    with ExitStack() as trace:
        trace.enter_context(
            jax.profiler.trace(folder, create_perfetto_trace=True, profiler_options=options)
        )

        def report_and_count_steps(task: str, done: int, total: int) -> None:
            nonlocal first_step
            progress(task, done, total)
            if task != "training":
                return
            if first_step is None:
                first_step = done
            if done - first_step >= _STEPS_TO_TRACE:
                trace.close()

        yield report_and_count_steps
