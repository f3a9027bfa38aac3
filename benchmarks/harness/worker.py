"""The program that takes one measurement, in a process that `launch.py` starts for it.

    python -m benchmarks.harness.worker JOB.json RESULT.json

JOB.json names a function and its arguments. The worker calls it, and writes the figures that it
returns to RESULT.json, with the processor time and the memory that the process used.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.harness.workload import Workload

# This many of the first losses are kept, to check that all programs train in the same way.
_LOSSES_KEPT = 10


def measure(module: str, function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Call one function of a benchmarked program.

    A function that is named "train" is timed here, epoch by epoch. Any other function times itself
    and returns its own figures.

    Args:
        module: The dotted name of the function's module. It is imported by name so that this
            process loads only the one framework that it measures.
        function: The function's name.
        arguments: Its keyword arguments, as `Job` describes them.

    Returns:
        The figures, under the keys that `record.py` lists.
    """
    call = getattr(import_module(module), function)
    arguments = dict(arguments)
    if "workload" in arguments:
        workload = Workload.load(arguments["workload"])
        if "seed" in arguments:
            workload.config["seed"] = arguments.pop("seed")
        arguments["workload"] = workload
    if function == "train":
        return _time_training(call, arguments)
    return call(**arguments)


def _time_training(train: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Time each epoch. What the first takes beyond a typical one counts as compiling."""
    losses: list[float] = []
    timestamps = [time.perf_counter()]

    def end_of_epoch(epoch_losses: Sequence[float]) -> None:
        losses.extend(map(float, epoch_losses))
        timestamps.append(time.perf_counter())

    accuracy = train(end_of_epoch=end_of_epoch, **arguments)
    epoch_seconds = [end - start for start, end in pairwise(timestamps)]
    typical = statistics.median(epoch_seconds[1:])
    return {
        "compile": max(0, epoch_seconds[0] - typical),
        "steady": typical,
        "losses": losses[:_LOSSES_KEPT],
        "accuracy": accuracy,
    }


def _peak_memory_bytes() -> int:
    """Find the most memory that this process has held at one time."""
    if sys.platform == "linux":
        # On Linux, `ru_maxrss` would count the parent process too. "VmHWM" is this one's peak.
        status = Path("/proc/self/status").read_text()
        kibibytes = status.split("VmHWM:")[1].split()[0]
        return 1024 * int(kibibytes)
    if sys.platform == "win32":
        import psutil  # Only Windows needs it.

        return psutil.Process().memory_info().peak_wset
    import resource  # Windows doesn't have it.

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    """Run the job in the first file on the command line, and write its figures to the second."""
    job_file, result_file = map(Path, sys.argv[1:])
    figures = measure(**json.loads(job_file.read_text()))
    usage = {"cpu": time.process_time(), "memory": _peak_memory_bytes()}
    result_file.write_text(json.dumps(figures | usage))


if __name__ == "__main__":
    main()
