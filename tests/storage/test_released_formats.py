"""Runs saved by earlier releases. Add a folder for each new format, and never rewrite one."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import digits_jax
from digits_jax.storage.run_folder import FORMAT_VERSION

RUNS = sorted(Path(__file__).parent.glob("format_*/*/"))


def test_the_current_format_has_saved_runs():
    assert f"format_{FORMAT_VERSION}" in {run.parent.name for run in RUNS}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_it_predicts_what_it_did_when_saved(run, digits):
    expected = json.loads((run / "probabilities.json").read_text())
    assert_allclose(
        digits_jax.load(run).predict_proba(digits[0][:4, 2::4, 2::4]), expected, atol=1e-4
    )
