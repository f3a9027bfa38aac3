"""Taking measurements, each in its own process, and saving every row as it arrives."""

import json
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from benchmarks import machine
from benchmarks.contenders import OURS, Contender
from benchmarks.prepare import prepare
from benchmarks.work import Work
from digits_jax.data.dataset import Dataset
from digits_jax.data.loading import load_dataset
from digits_jax.errors import ConfigError, DataError
from digits_jax.runtime.progress import Progress
from digits_jax.storage.files import replacing

ROOT = Path(__file__).parents[1]
Row = dict[str, Any]

logger = logging.getLogger("digits_jax.benchmarks")


@dataclass(frozen=True)
class Job:
    contender: Contender
    task: str  # A function in the contender's module.
    arguments: Mapping[str, Any]


class Session:
    def __init__(
        self,
        suite: str,
        target: Path,
        scratch: Path,
        progress: Progress,
        *,
        quick: bool,
        seeds: int | None,
    ) -> None:
        self.target, self.scratch, self.progress = target, scratch, progress
        self.quick, self.seeds, self.ours = quick, seeds, [OURS]
        self._datasets: dict[str, Dataset | None] = {}
        ceiling = self._run(Job(OURS, "ceiling", {}), scratch)
        self.record: dict[str, Any] = {
            "suite": suite,
            "quick": quick,
            "complete": False,
            "date": time.strftime("%Y-%m-%d"),
            "machine": machine.describe() | {"flops": ceiling.get("flops")},
            "notes": [],
            "rows": [],
        }

    def add_python(self, python: str) -> None:
        """Enter digits_jax a second time, under another interpreter's JAX."""
        command = [python, "-c", "import jax; print(jax.__version__)"]
        try:
            version = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).strip()
        except (OSError, subprocess.CalledProcessError):
            raise ConfigError(f"--python={python} is not a Python that has JAX.") from None
        self.ours.append(replace(OURS, name=f"digits_jax on JAX {version}", python=python))

    def dataset(self, config: ConfigDict) -> Dataset | None:
        """None, with a note of the reason, for data that can't be had."""
        source = config.data.source
        if source not in self._datasets:
            try:
                self._datasets[source] = load_dataset(config.data, self.progress)
            except DataError as error:
                self._datasets[source] = None
                logger.warning("%s", error)
                reason = str(error).splitlines()[0]
                self.record["notes"].append(f"The rows on {source} are left out. {reason}")
        return self._datasets[source]

    def work(self, config: ConfigDict, dataset: Dataset) -> Work:
        return prepare(config, dataset, self.scratch)

    def alternate(
        self, section: str, name: str, jobs: Sequence[Job], rounds: int, **facts: Any
    ) -> None:
        """Let the jobs take turns. Each has its own compile cache, which is cold in round 0."""
        caches = [self.new_cache() for _ in jobs]
        for number in range(1 if self.quick else rounds):
            for job, cache in zip(jobs, caches, strict=True):
                self.measure(section, name, job, cache, round=number, **facts)
        self.clear_scratch()

    def clear_scratch(self) -> None:
        """Delete every work and compile cache so far, since a suite's add up to gigabytes."""
        for folder in filter(Path.is_dir, self.scratch.iterdir()):
            shutil.rmtree(folder)

    def new_cache(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def measure(self, section: str, name: str, job: Job, cache: Path, **facts: Any) -> Row:
        row = {"section": section, "work": name, "contender": job.contender.name, **facts}
        row |= self._run(job, cache)
        logger.info(
            "%s, %s, %s: %s",
            section,
            name,
            row["contender"],
            row.get("missing") or f"{row['process']:.1f} s",
        )
        self.record["rows"].append(row)
        self.save()
        return row

    def save(self) -> None:
        """JSON with a line a row."""
        head = json.dumps(
            {key: value for key, value in self.record.items() if key != "rows"}, indent=1
        )
        rows = ",\n".join(map(json.dumps, self.record["rows"]))
        with replacing(self.target) as partial:
            partial.write_text(f'{head[:-2]},\n "rows": [\n{rows}\n]}}\n', encoding="utf-8")

    def _run(self, job: Job, cache: Path) -> Row:
        contender = job.contender
        if find_spec(contender.package) is None:
            return {"missing": "not installed"}
        request, result = self.scratch / "job.json", self.scratch / "result.json"
        arguments = {**contender.options, **job.arguments}
        request.write_text(
            json.dumps({"module": contender.module, "task": job.task, "arguments": arguments})
        )
        environment = {
            **machine.blas_environment(),
            **os.environ,
            **contender.environment,
            "JAX_COMPILATION_CACHE_DIR": str(cache),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "TORCHINDUCTOR_CACHE_DIR": str(cache),
            "PYTHONPATH": str(ROOT),
        }
        command = [contender.python, "-m", "benchmarks.worker", str(request), str(result)]
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            logger.warning(
                "%s failed: %s", contender.name, done.stderr.decode(errors="replace")[-500:]
            )
            return {"missing": "failed"}
        return json.loads(result.read_text()) | {"process": seconds}
