import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import contenders, publish, report, summary
from benchmarks.seeds import Entry, over_seeds
from benchmarks.session import ROOT, Job
from benchmarks.suites import recipes, scaling
from digits_jax import load_config
from digits_jax.data.dataset import Split


@pytest.fixture
def start(small_source):
    Path("mine.py").write_text(
        "from digits_jax import load_config\n\n"
        "def get_config():\n"
        f"    fields = {{'data.source': {small_source!r}, 'train.epochs': 0.2}}\n"
        "    return load_config('mnist_dnn', fields)\n"
    )
    return lambda *flags: subprocess.Popen(
        [sys.executable, "-m", "benchmarks.run", "--config=mine.py", "--out=out", *flags],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
    )


@pytest.mark.slow
def test_a_users_recipe_over_seeds(start):
    with start("--seeds=2") as process:
        printed = process.stdout.read()
    assert process.returncode == 0
    record = json.loads(Path("out/recipes.json").read_text())
    first, second = record["rows"]
    assert first["loss"] != second["loss"]
    assert all(row["process"] > row["compile"] + row["steady"] > 0 for row in record["rows"])
    scores = [100 * row["accuracy"] for row in record["rows"]]
    cell = f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}"
    assert cell in printed
    assert cell in Path("out/recipes.md").read_text(encoding="utf-8")
    assert Path("out/recipes.png").read_bytes().startswith(b"\x89PNG")
    assert record["complete"]
    assert "jax" in record["machine"]["versions"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="there, terminate() can't be caught")
def test_a_stopped_suite_keeps_its_rows(start):
    with start("--seeds=20") as process:
        while process.poll() is None and not Path("out/recipes.json").exists():
            time.sleep(0.05)
        process.terminate()
        assert "stopped before its end" in process.stdout.read()
    assert process.returncode == 130
    assert 1 <= len(json.loads(Path("out/recipes.json").read_text())["rows"]) < 20
    assert "mine.py" in Path("out/recipes.md").read_text(encoding="utf-8")


def test_without_svhn_it_says_what_it_left_out(session):
    recipes.measure(session, ["svhn_knn", "svhn_bn"])
    assert session.record["rows"] == []
    assert "The rows on svhn_grey are left out. SVHN is missing" in report.markdown(session.record)


def test_a_peer_that_is_not_installed_is_shown_as_such(session):
    timed = {"steady": 1, "compile": 1, "process": 3, "memory": 1e8, "flops": 1e9, "round": 0}
    session.record["rows"].append(
        {"section": "knn", "work": "w", "contender": "digits_jax", **timed}
    )
    absent = replace(contenders.FAISS, package="no_such_package")
    session.alternate("knn", "w", [Job(absent, "knn", {})], 1)
    assert "| Faiss | not installed |" in report.markdown(session.record)


def test_entries_take_turns_for_as_many_seeds_as_their_time_allows(session, monkeypatch):
    monkeypatch.setattr(session, "quick", False)
    monkeypatch.setattr(session, "_run", lambda job, _: {"compile": 5, **job.arguments})

    def entry(name, seconds, most=10):
        return Entry(name, lambda seed: Job(contenders.OURS, "", {"process": seconds + 5}), most)

    entries = [entry("a", 9), entry("b", 10), entry("c", 300), entry("d", 1, most=2)]
    over_seeds(session, "test", entries[1:2])
    over_seeds(session, "test", entries)
    order = " ".join(f"{row['work']}{row['round']}" for row in session.record["rows"])
    assert order == "b0 b1 b2 a0 c0 d0 a1 d1 a2 a3 a4 a5 a6 a7 a8 a9"


def test_the_arithmetic_of_a_step(session, small_source):
    config = load_config("mnist_deep_cnn", {"data.source": small_source})
    first, rest = 14 * 14 * 25 * 32, 4 * 4 * 25 * 32 * 64 + 256 * 1024 + 1024 * 10
    work = session.work(config, session.dataset(config))
    assert work.flops_per_step() == 2 * 128 * (2 * first + 3 * rest)


def test_grown_data_repeats_no_image(digits):
    grown = scaling.resized(Split(digits[0][:50], digits[1][:50]), 10)
    assert len({image.tobytes() for image in grown.images}) == len(grown) == 500


def test_cells():
    assert summary.median_and_range([1, 30, 2]) == "2.00 (1.00-30.0)"
    assert summary.ratio([6, 9, 30], [3]) == "3.00x"
    assert summary.ratio([], [3]) == "-"


@pytest.mark.parametrize("page", publish.PAGES, ids=lambda page: page.name)
def test_the_docs_show_the_recorded_results(page):
    assert page.read_text(encoding="utf-8") == publish.regenerated(page)
