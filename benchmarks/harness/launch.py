"""Runs one measurement in a new Python process.

A process of its own means that no program gains from another's imports, caches or memory.
`worker.py` is what runs in that process.
"""

import json
import logging
import os
import subprocess
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness.jobs import Baseline, Job
from benchmarks.harness.machine import blas_environment
from benchmarks.harness.record import Row

REPOSITORY = Path(__file__).parents[2]
RESULTS = REPOSITORY / "benchmarks" / "results"  # The records that the docs show.

# How much of the end of a failed process's error output is shown.
_ERROR_CHARACTERS = 500

# The terminal shows the messages of the loggers under "digits_jax".
logger = logging.getLogger("digits_jax.benchmarks")


def run_job(job: Job, scratch: Path, compile_cache: Path) -> Row:
    """Run a job in a new process, and wait for its figures.

    Args:
        job: The function to call, and its arguments.
        scratch: A temporary folder for the files that carry the job and its result.
        compile_cache: The folder in which JAX or PyTorch keeps its compiled programs.

    Returns:
        The function's figures, with the seconds of the whole process under "process". If there
        are no figures, the only key is "missing", which gives the reason.
    """
    baseline = job.baseline
    if find_spec(baseline.package) is None:
        return {"missing": "not installed"}

    job_file = scratch / "job.json"
    result_file = scratch / "result.json"
    request = {
        "module": baseline.module,
        "function": job.function,
        "arguments": {**baseline.options, **job.arguments},
    }
    job_file.write_text(json.dumps(request))
    command = [baseline.python, "-m", "benchmarks.harness.worker", str(job_file), str(result_file)]
    environment = _environment(baseline, compile_cache)

    start = time.perf_counter()
    process = subprocess.run(command, env=environment, capture_output=True, check=False)
    seconds = time.perf_counter() - start

    if process.returncode != 0:
        errors = process.stderr.decode(errors="replace")
        logger.warning("%s failed: %s", baseline.name, errors[-_ERROR_CHARACTERS:])
        return {"missing": "failed"}
    return json.loads(result_file.read_text()) | {"process": seconds}


def _environment(baseline: Baseline, compile_cache: Path) -> dict[str, str]:
    """Build the new process's environment variables. Later entries override earlier ones."""
    return {
        **blas_environment(),
        **os.environ,
        **baseline.environment,
        "JAX_COMPILATION_CACHE_DIR": str(compile_cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "TORCHINDUCTOR_CACHE_DIR": str(compile_cache),
        "PYTHONPATH": str(REPOSITORY),
    }
