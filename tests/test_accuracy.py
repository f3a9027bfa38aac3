"""Whole recipes against their targets. SVHN's need its files in `$DIGITS_JAX_DATA/svhn`."""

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


@pytest.mark.parametrize(
    ("recipe", "seeds", "least"),
    [("mnist_fast", 10, 0.99), ("mnist_knn_hog", 1, 0.991)],
)
def test_mnist_records(recipe, seeds, least):
    assert mean_accuracy(recipe, seeds) >= least


def test_mnist_best_in_a_seventh_of_its_epochs():
    """The whole recipe takes six minutes, and is measured by the `records` benchmark."""
    assert train(load_config("mnist_best", {"train.epochs": 6})).results["accuracy"] >= 0.994


@pytest.mark.skipif(not (USERS_DATA and Path(USERS_DATA, "svhn").is_dir()), reason="needs SVHN")
@pytest.mark.parametrize(
    ("recipe", "seeds", "least"),
    [
        ("svhn_knn", 1, 0.49),
        ("svhn_mlp", 3, 0.76),
        ("svhn_bn", 3, 0.78),
        ("svhn_knn_hog", 1, 0.87),
        ("svhn_mlp_fast", 10, 0.82),
        ("svhn_fast", 3, 0.95),
        ("svhn_best", 1, 0.97),
        ("svhn_numbers_fast", 3, 0.9),
        ("svhn_numbers_best", 1, 0.93),
    ],
)
def test_svhn(recipe, seeds, least, monkeypatch):
    monkeypatch.setenv("DIGITS_JAX_DATA", USERS_DATA)
    assert mean_accuracy(recipe, seeds) >= least
