"""Tests of the `readers` suite: its workloads, its rows and its tables."""

import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.harness import step_timer
from benchmarks.harness.record import save_record
from benchmarks.harness.workload import Workload
from benchmarks.reporting.markdown import format_page
from benchmarks.suites import readers
from digits_jax.errors import DataError
from tests.lines import tiny_config


@pytest.fixture
def config(strings_source):
    return tiny_config(data__source=strings_source)


@pytest.fixture
def _pretend(session, strings_source, monkeypatch, tmp_path):
    """Run the suite on a tiny recipe, with made-up figures in which PyTorch is twice as slow."""

    def load_tiny(recipe, fields=None):
        return tiny_config(data__source=strings_source, **(fields or {}))

    def pretend_to_run(job, scratch, compile_cache):
        seconds = 0.02 if job.baseline.package == "torch" else 0.01
        if job.function == "time_steps":
            by_width = {"64": {"share": 0.25, "seconds": 3 * seconds}}
            return {"steady": seconds, "by_width": by_width, "process": 1}
        figures = {"accuracy": 0.9, "character_error_rate": 0.05, "train": 1000 * seconds}
        if job.function == "run_recipe":
            figures["seed"] = Workload.load(job.arguments["workload"]).config["seed"]
        return figures | {"compile": 1, "process": 30}

    monkeypatch.setattr("benchmarks.harness.session.run_job", pretend_to_run)
    monkeypatch.setattr("benchmarks.suites.recipes.load_config", load_tiny)
    monkeypatch.setattr(readers, "load_config", load_tiny)
    monkeypatch.setattr(readers, "RESULTS", tmp_path)
    monkeypatch.setattr(session, "quick", False)
    monkeypatch.setitem(session.record, "suite", "readers")


def test_a_workload_holds_the_lines_and_labels(session, config):
    dataset = session.load_dataset(config)
    workload = session.write_workload(config, dataset)
    characters = np.array(["", *workload.load_array("alphabet")])
    for name, split in dataset.splits.items():
        ends = workload.load_array(f"{name}_widths").cumsum()
        stored = np.split(workload.load_array(f"{name}_columns"), ends[:-1])
        for columns, line in zip(stored, split.images, strict=True):
            assert_array_equal(columns.swapaxes(0, 1), line)
        labels = ["".join(characters[codes]) for codes in workload.load_array(f"{name}_codes")]
        assert labels == split.labels.tolist()


def test_a_classifier_does_not_get_a_readers_data(session, config, monkeypatch):
    def refuse(*_, task):
        raise DataError(f"Loaded again for {task}.")

    assert session.load_dataset(config).train.has_lines
    monkeypatch.setattr("benchmarks.harness.session.load_dataset", refuse)
    config.task = "classification"
    assert session.load_dataset(config) is None


def test_each_width_counts_by_its_share_of_the_steps(tmp_path, monkeypatch):
    np.save(tmp_path / "train_widths.npy", [32, 32, 36, 64])
    np.save(tmp_path / "batches.npy", [[0, 1], [1, 2], [1, 0], [2, 3], [0, 1]])
    np.save(tmp_path / "batch_widths.npy", [32, 64, 32, 64, 32])
    now = [0]
    batches = {}

    def start_training(rows, width):
        batches[width] = rows.tolist()
        for seconds in [1000, *[width] * 100]:  # The first step compiles.
            now[0] += seconds
            yield 1

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    figures = step_timer.time_steps(Workload(tmp_path, {}, []), start_training)
    assert batches == {32: [0, 1], 64: [2, 3]}
    assert figures["by_width"]["64"] == {"share": 0.4, "seconds": 64}
    assert figures["steady"] == pytest.approx(0.6 * 32 + 0.4 * 64)


@pytest.mark.usefixtures("_pretend")
def test_one_recipe_can_be_measured_now_and_the_other_later(session, tmp_path):
    readers.measure(session, only=readers.FAST)
    assert readers.BEST not in format_page(session.record)
    assert [row["seed"] for row in session.record["rows"] if "seed" in row] == [0, 1, 2]

    for date in ("2001-01-01", "2002-02-02"):
        save_record(session.record | {"date": date}, tmp_path / "readers.json")
        session.record |= {"rows": [], "notes": []}
        readers.measure(session, only=readers.BEST)
    page = format_page(session.record)
    assert "svhn_numbers_fast are from an earlier run, on 2001-01-01" in page
    assert "2002-02-02" not in page
    assert (
        "| our recipe in PyTorch | 3 | 90.00 ± 0.00 | 5.00 ± 0.00 | 20.0 (20.0-20.0) | 2.00x"
        in page
    )
    assert "| svhn_numbers_best | digits_jax | 1 | 90.00 | 5.00 | 10.0 |" in page
    assert page.count("| 64 | 25.0 | 30.0 (30.0-30.0) | 60.0 (60.0-60.0) | 2.00x |") == 2


@pytest.mark.usefixtures("_pretend")
def test_a_quick_suite_leaves_out_the_long_runs(session, monkeypatch):
    monkeypatch.setattr(session, "quick", True)
    readers.measure(session)
    runs = [row for row in session.record["rows"] if row["section"] == "records"]
    assert [(row["workload"], row["baseline"]) for row in runs] == [(readers.FAST, "digits_jax")]
