"""Ranking runs, and testing whether their differences are real."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import digits_jax
from digits_jax.evaluation import significance
from digits_jax.main import main
from tests.report.test_reader_report import copy_with_readings, make_split
from tests.storage.test_released_formats import RUNS


@given(st.integers(0, 2**16), st.integers(30, 300))
def test_the_statistics_are_scipys(seed, count):
    rng = np.random.default_rng(seed)
    first = rng.random((3, count)) < 0.8  # Whether each of three seeds got each image right.
    second = rng.random((2, count)) < 0.7

    def assert_close(ours, scipys):
        assert ours == pytest.approx(scipys, abs=1e-6)

    wins = (first[0] > second[0]).sum()
    losses = (first[0] < second[0]).sum()
    mcnemar = stats.binomtest(wins, wins + losses)
    assert_close(significance.p_value_over_images(first[:1], second[:1]), mcnemar.pvalue)

    paired = stats.ttest_rel(first.mean(axis=0), second.mean(axis=0))
    assert_close(significance.p_value_over_images(first, second), paired.pvalue)

    accuracies = (rng.random(3), rng.random(2))
    welch = stats.ttest_ind(*accuracies, equal_var=False)
    assert_close(significance.p_value_over_seeds(*accuracies), welch.pvalue)

    correct = first[0].sum()
    wilson = stats.binomtest(correct, count).proportion_ci(method="wilson")
    assert_close(significance.compute_wilson_interval(correct, count), wilson)


def test_real_and_chance_differences(quick, capsys):
    for seed in range(3):
        for name, rate in {"good": 3e-3, "alike": 3.01e-3, "poor": 1e-5}.items():
            quick(workdir=f"{name}/{seed}", seed=seed, optimizer__learning_rate=rate)
    (ranking,) = digits_jax.compare(["poor", "good", "alike", "good/0"]).rankings
    assert [len(entry.runs) for entry in ranking.entries] == [3, 3, 3]
    assert [each.verdict for each in ranking.differences] == ["within chance", "real"]

    assert main(["compare", "poor/0", "good/0", "--curves=curves.png"]) == 0
    out = capsys.readouterr().out
    assert "real for these seeds" in out
    optimizer_rows = [line.split() for line in out.splitlines() if "optimizer." in line]
    assert optimizer_rows == [["optimizer.learning_rate", "0.003", "1e-05"]]
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


def test_runs_on_different_data_are_never_ranked_together(quick, capsys):
    quick(workdir="a")
    quick(workdir="b", data__test_fraction=0.2)
    assert main(["compare", "a", "b"]) == 0
    out = capsys.readouterr().out
    assert "different data" in out
    assert "Against" not in out
    quick(workdir="again")
    (ranking,) = digits_jax.compare(["a", "again"]).rankings
    assert ranking.differences == [("again", 0, 1, None, "within chance")]
    assert main(["compare", "a", "nowhere"]) == 1
    assert "nowhere holds no finished run" in capsys.readouterr().err


def test_runs_with_different_training_code_are_kept_apart(quick):
    quick(workdir="original")

    def copy_run(name, seed, training_code):
        folder = Path(shutil.copytree("original", name))
        changes = {"config.json": {"seed": seed}, "results.json": {"training_code": training_code}}
        for file_name, change in changes.items():
            path = folder / file_name
            path.write_text(json.dumps(json.loads(path.read_text()) | change))

    copy_run("runs/none", 100, None)
    copy_run("runs/a-1", 101, "aaaa")
    copy_run("runs/a-2", 102, "aaaa")
    copy_run("runs/b", 103, "bbbb")
    comparison = digits_jax.compare(["original", "runs"])
    assert [len(entry.runs) for entry in comparison.rankings[0].entries] == [2, 2, 1]
    assert comparison.differing_fields().rows == [("the training code", "-", "aaaa", "bbbb")]


def test_every_released_format_compares(capsys):
    assert main(["compare", *map(str, RUNS)]) == 0
    assert "untested: a run kept no predictions" in capsys.readouterr().out


def test_readers_are_compared_on_whole_strings(tiny_reader, capsys):
    split = make_split(["007"] * 20)
    readings = {
        "far": ["007"] * 10 + [""] * 10,
        "near": ["007"] * 10 + ["07"] * 10,
        "good": ["7"] + ["007"] * 19,
    }
    for name, predicted in readings.items():
        copy_with_readings(tiny_reader, split, predicted, [0.5] * 20, name)
    (ranking,) = digits_jax.compare(readings).rankings
    assert [entry.name for entry in ranking.entries] == ["good", "near", "far"]
    assert ranking.differences[0].p_images == pytest.approx(stats.binomtest(1, 11).pvalue)

    assert main(["compare", *readings, str(RUNS[0]), "--curves=curves.png"]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert out.count("character error rate %") == 1
    assert "good 1 95.00 3.33 " in out
    assert "near 1 50.00 16.67 " in out
    assert "their tables don't compare" in out
    assert Path("curves-1.png").exists()
