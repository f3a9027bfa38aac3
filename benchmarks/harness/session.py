"""A session: one run of a benchmark suite, with the data that it loads and the rows that it takes.

A suite asks its session for data, turns that into workloads, and hands over jobs to measure. The
session saves its record after every measurement, so a suite that is stopped loses nothing.
"""

import json
import logging
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from benchmarks.harness.jobs import Baseline, Job
from benchmarks.harness.launch import run_job
from benchmarks.harness.machine import describe_machine
from benchmarks.harness.prepare import write_workload
from benchmarks.harness.record import Record, Row, save_record
from benchmarks.harness.workload import Workload
from digits_jax.data.dataset import Dataset
from digits_jax.data.loading import load_dataset
from digits_jax.errors import DataError
from digits_jax.runtime.progress import Progress

# How many times a measurement is repeated, unless a suite says otherwise.
ROUNDS = 3

_PEAK_FLOPS = Job(Baseline("peak FLOP/s", "benchmarks.harness.peak_flops", "jax"), "measure", {})

# The terminal shows the messages of the loggers under "digits_jax".
logger = logging.getLogger("digits_jax.benchmarks")


class Session:
    """Takes a suite's measurements and keeps their record.

    Attributes:
        record_file: The JSON file that the record is saved to.
        scratch: A temporary folder for workloads and compile caches.
        progress: Is told about downloads and other long steps.
        quick: Whether the suite should cut its work short, to give rough figures soon.
        seeds: The number of seeds that the user asked for, or None to choose it by a run's time.
        other_pythons: digits_jax under other Python interpreters, for the `peers` suite to time.
        record: The measurements so far, as `record.py` describes them.
    """

    def __init__(
        self,
        suite: str,
        record_file: Path,
        scratch: Path,
        progress: Progress,
        *,
        quick: bool,
        seeds: int | None,
    ) -> None:
        """Start an empty record, and measure the machine's peak FLOP/s (its top arithmetic rate).

        Args:
            suite: The suite's name.
            record_file: The JSON file to save the record to.
            scratch: An empty temporary folder.
            progress: Is told about downloads and other long steps.
            quick: Whether to cut the work short.
            seeds: The number of seeds for each recipe, or None to choose it by a run's time.
        """
        self.record_file = record_file
        self.scratch = scratch
        self.progress = progress
        self.quick = quick
        self.seeds = seeds
        self.other_pythons: list[Baseline] = []
        self._datasets: dict[str, Dataset | None] = {}
        peak = run_job(_PEAK_FLOPS, scratch, compile_cache=scratch)
        self.record: Record = {
            "suite": suite,
            "quick": quick,
            "complete": False,
            "date": time.strftime("%Y-%m-%d"),
            "machine": describe_machine() | {"flops": peak.get("flops")},
            "notes": [],
            "rows": [],
        }

    def load_dataset(self, config: ConfigDict) -> Dataset | None:
        """Load a recipe's data, or reuse it if a recipe with the same data settings came before.

        Args:
            config: The recipe's config.

        Returns:
            The data set, or None if it can't be loaded. The record then gets a note that says why.
        """
        # The key holds every data setting, since one source can be read and split in many ways.
        key = json.dumps([config.task, config.data.to_dict()], sort_keys=True)
        if key not in self._datasets:
            try:
                self._datasets[key] = load_dataset(config.data, self.progress, task=config.task)
            except DataError as error:
                self._datasets[key] = None
                self._note_missing_data(config.data.source, error)
        return self._datasets[key]

    def write_workload(self, config: ConfigDict, dataset: Dataset) -> Workload:
        """Write a recipe and its data to the scratch folder, for the jobs to read.

        Args:
            config: The recipe's config.
            dataset: The data to train and test on.

        Returns:
            The workload. Its files last until `clear_scratch` is called.
        """
        return write_workload(config, dataset, self.scratch)

    def new_compile_cache(self) -> Path:
        """Make an empty folder in which a job can keep its compiled programs, and return it."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def clear_scratch(self) -> None:
        """Delete every workload and compile cache so far, since they add up to gigabytes."""
        for path in self.scratch.iterdir():
            if path.is_dir():
                shutil.rmtree(path)

    def measure(
        self, section: str, workload_name: str, job: Job, compile_cache: Path, **details: Any
    ) -> Row:
        """Run a job once, and save its row.

        Args:
            section: The part of the record that the row belongs to.
            workload_name: The workload's name in the tables.
            job: What to run.
            compile_cache: The folder for the job's compiled programs.
            **details: Further entries for the row, such as its round.

        Returns:
            The row.
        """
        baseline_name = job.baseline.name
        row = {"section": section, "workload": workload_name, "baseline": baseline_name, **details}
        row |= run_job(job, self.scratch, compile_cache)
        outcome = row.get("missing") or f"{row['process']:.1f} s"
        logger.info("%s, %s, %s: %s", section, workload_name, baseline_name, outcome)
        self.record["rows"].append(row)
        self.save()
        return row

    def measure_in_turns(
        self,
        section: str,
        workload_name: str,
        jobs: Sequence[Job],
        rounds: int = ROUNDS,
        **details: Any,
    ) -> None:
        """Run several jobs in turn for a few rounds, and then clear the scratch folder.

        Taking turns is fair, because a slow spell of the machine then affects every job. Each job
        has its own compile cache, which is empty in round 0.

        Args:
            section: The part of the record that the rows belong to.
            workload_name: The workload's name in the tables.
            jobs: The jobs to compare.
            rounds: How many times to run each job. A quick session runs each only once.
            **details: Further entries for every row.
        """
        caches = [self.new_compile_cache() for _ in jobs]
        for round_number in range(1 if self.quick else rounds):
            for job, cache in zip(jobs, caches, strict=True):
                self.measure(section, workload_name, job, cache, round=round_number, **details)
        self.clear_scratch()

    def save(self) -> None:
        """Write the record to its file."""
        save_record(self.record, self.record_file)

    def _note_missing_data(self, source: str, error: DataError) -> None:
        """Say in the log and in the record, once each, why a source's rows are left out."""
        reason = str(error).splitlines()[0]
        note = f"The rows on {source} are left out. {reason}"
        if note not in self.record["notes"]:
            logger.warning("%s", error)
            self.record["notes"].append(note)
