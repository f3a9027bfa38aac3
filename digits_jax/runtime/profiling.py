"""A JAX trace of a run's start."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax

from digits_jax.runtime.progress import Progress

_STEPS = 200  # A whole run's trace could fill the memory.


@contextmanager
def traced(folder: Path, progress: Progress) -> Iterator[Progress]:
    """The trace ends with the block, or once the progress that is yielded has seen enough steps."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    steps: list[int] = []
    with ExitStack() as trace:
        trace.enter_context(
            jax.profiler.trace(folder, create_perfetto_trace=True, profiler_options=options)
        )

        def watching(task: str, done: int, total: int) -> None:
            progress(task, done, total)
            if task == "training":
                steps[1:] = [done]
                if done - steps[0] >= _STEPS:
                    trace.close()

        yield watching
