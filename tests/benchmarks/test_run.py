"""Tests of the whole command `python -m benchmarks.run`, each in a process of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness.launch import REPOSITORY

pytestmark = pytest.mark.slow


@pytest.fixture
def start_benchmark(small_source):
    """A function that starts the command on a tiny recipe, with any further flags."""
    Path("mine.py").write_text(
        "from digits_jax import load_config\n\n"
        "def get_config():\n"
        f"    fields = {{'data.source': {small_source!r}, 'train.epochs': 0.2}}\n"
        "    return load_config('mnist_dnn', fields)\n"
    )

    def start(*flags):
        return subprocess.Popen(
            [sys.executable, "-m", "benchmarks.run", "--config=mine.py", "--out=out", *flags],
            env=os.environ | {"PYTHONPATH": str(REPOSITORY)},
            stdout=subprocess.PIPE,
            text=True,
        )

    return start


def test_a_users_recipe_is_measured_over_seeds(start_benchmark):
    with start_benchmark("--seeds=2") as process:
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


@pytest.mark.skipif(sys.platform == "win32", reason="On Windows, terminate() can't be caught.")
def test_a_stopped_suite_keeps_its_rows(start_benchmark):
    with start_benchmark("--seeds=20") as process:
        while process.poll() is None and not Path("out/recipes.json").exists():
            time.sleep(0.05)
        process.terminate()
        assert "stopped before its end" in process.stdout.read()
    assert process.returncode == 130
    assert 1 <= len(json.loads(Path("out/recipes.json").read_text())["rows"]) < 20
    assert "mine.py" in Path("out/recipes.md").read_text(encoding="utf-8")
