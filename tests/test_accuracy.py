"""Whole recipes against the write-ups. SVHN's need its files in `$DIGITS_JAX_DATA/svhn`."""

from pathlib import Path

import numpy as np
import pytest

from digits_jax import load_config, train
from tests.conftest import USERS_DATA

pytestmark = pytest.mark.slow


def mean_accuracy(recipe, seeds=3):
    runs = (train(load_config(recipe, {"seed": seed})) for seed in range(seeds))
    return np.mean([run.results["accuracy"] for run in runs])


@pytest.mark.parametrize(
    ("recipe", "published"), [("mnist_dnn", 0.957), ("mnist_cnn", 0.965), ("mnist_deep_cnn", 0.98)]
)
def test_mnist(recipe, published):
    assert mean_accuracy(recipe) == pytest.approx(published, abs=0.007)


@pytest.mark.skipif(not (USERS_DATA and Path(USERS_DATA, "svhn").is_dir()), reason="needs SVHN")
@pytest.mark.parametrize(
    ("recipe", "seeds", "least"),
    [("svhn_knn", 1, 0.49), ("svhn_mlp", 3, 0.76), ("svhn_bn", 3, 0.78)],
)
def test_svhn(recipe, seeds, least, monkeypatch):
    monkeypatch.setenv("DIGITS_JAX_DATA", USERS_DATA)
    assert mean_accuracy(recipe, seeds) >= least
