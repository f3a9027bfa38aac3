"""One measurement, in a process of its own: `python -m benchmarks.worker JOB.json RESULT.json`."""

import json
import statistics
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.work import Work


def measure(module: str, task: str, arguments: dict[str, Any]) -> dict[str, Any]:
    function = getattr(import_module(f"benchmarks.contenders.{module}"), task)
    if "work" in arguments:
        arguments = arguments | {"work": (work := Work.load(arguments["work"]))}
        work.config["seed"] = arguments.pop("seed", work.config["seed"])
    if task != "train":
        return function(**arguments)

    stamps, losses = [time.perf_counter()], list[float]()

    def end_of_epoch(epoch_losses: Sequence[float]) -> None:
        losses.extend(map(float, epoch_losses))
        stamps.append(time.perf_counter())

    accuracy = function(end_of_epoch=end_of_epoch, **arguments)
    first, *later = (end - start for start, end in pairwise(stamps))
    steady = statistics.median(later)
    return {
        "compile": max(0, first - steady),
        "steady": steady,
        "losses": losses[:10],
        "accuracy": accuracy,
    }


def peak_bytes() -> int:
    if sys.platform == "linux":  # Here `ru_maxrss` would count the parent process too.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    if sys.platform == "win32":
        return import_module("psutil").Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    job, target = map(Path, sys.argv[1:])
    result = measure(**json.loads(job.read_text()))
    target.write_text(json.dumps(result | {"cpu": time.process_time(), "memory": peak_bytes()}))
