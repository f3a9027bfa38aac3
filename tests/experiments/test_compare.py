from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import digits_jax
from digits_jax.evaluation import significance
from digits_jax.main import main
from tests.storage.test_released_formats import RUNS


@given(st.integers(0, 2**16), st.integers(30, 300))
def test_the_statistics_are_scipys(seed, count):
    rng = np.random.default_rng(seed)
    first, second = rng.random((3, count)) < 0.8, rng.random((2, count)) < 0.7
    wins, losses = (first[0] > second[0]).sum(), (first[0] < second[0]).sum()
    right, means = first[0].sum(), (rng.random(3), rng.random(2))
    for ours, theirs in [
        (
            significance.p_value_over_images(first[:1], second[:1]),
            stats.binomtest(wins, wins + losses).pvalue,
        ),
        (
            significance.p_value_over_images(first, second),
            stats.ttest_rel(first.mean(0), second.mean(0)).pvalue,
        ),
        (significance.p_value_over_seeds(*means), stats.ttest_ind(*means, equal_var=False).pvalue),
        (
            significance.interval(right, count),
            stats.binomtest(right, count).proportion_ci(method="wilson"),
        ),
    ]:
        assert ours == pytest.approx(theirs, abs=1e-6)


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
    assert [line.split() for line in out.splitlines() if "optimizer." in line] == [
        ["optimizer.learning_rate", "0.003", "1e-05"]
    ]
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


def test_every_released_format_compares(capsys):
    assert main(["compare", *map(str, RUNS)]) == 0
    assert "untested: a run before 0.3.0" in capsys.readouterr().out
