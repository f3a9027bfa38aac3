"""Checks that the baselines do the same work as digits_jax, so that their times can be compared.

Tests that are marked `peers` need other libraries, such as PyTorch, and don't run by default.
"""

import pytest
from numpy.testing import assert_allclose

from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from digits_jax import load_config

TRAINING_CASES = [
    (catalogue.TENSORFLOW, "mnist_dnn"),
    (catalogue.TENSORFLOW, "mnist_cnn"),
    (catalogue.TENSORFLOW, "mnist_deep_cnn"),
    (catalogue.KERAS, "mnist_deep_cnn"),
    (catalogue.KERAS, "svhn_bn"),
    (catalogue.PYTORCH, "mnist_deep_cnn"),
    (catalogue.PYTORCH, "svhn_bn"),
    (catalogue.PYTORCH_TUNED, "mnist_deep_cnn"),
    (catalogue.PYTORCH_TUNED, "svhn_bn"),
    (catalogue.FLAX, "mnist_deep_cnn"),
]


def run_side_by_side(session, baseline, function, config):
    """Run one function of digits_jax and of a baseline on one workload, and return both rows."""
    workload = session.write_workload(config, session.load_dataset(config))
    arguments = {"workload": str(workload.folder)}
    jobs = [Job(catalogue.OURS, function, arguments), Job(baseline, function, arguments)]
    session.measure_in_turns("test", "test", jobs, rounds=1)
    ours, theirs = session.record["rows"]
    if theirs.get("missing") == "not installed":
        pytest.skip(f"{baseline.package} is not installed")
    return ours, theirs


@pytest.mark.parametrize(
    ("baseline", "recipe"),
    [
        (catalogue.NUMPY, "svhn_bn"),
        *(pytest.param(*case, marks=pytest.mark.peers) for case in TRAINING_CASES),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_same_weights_and_batches_give_the_same_losses(session, small_source, baseline, recipe):
    fields = {
        "data.source": small_source,
        "train.epochs": 2,
        "train.batch_size": 140,
        "train.steps_per_epoch": 5,
        # The deeper CNN's own weights are so tiny that one rounding sends Adam down another path.
        "model.init_stddev": 0.01,
    }
    ours, theirs = run_side_by_side(session, baseline, "train", load_config(recipe, fields))
    assert ours["losses"][-1] < 0.98 * ours["losses"][0], "The loss is too flat to tell anything."
    assert_allclose(theirs["losses"], ours["losses"], rtol=2e-4)


@pytest.mark.peers
@pytest.mark.parametrize(
    "baseline",
    [catalogue.SCIKIT_LEARN, catalogue.FAISS, catalogue.FAISS_TUNED, catalogue.PYTORCH_KNN],
    ids=lambda baseline: baseline.name,
)
def test_every_knn_has_the_same_accuracy(session, small_source, baseline):
    config = load_config("svhn_knn", {"data.source": small_source})
    ours, theirs = run_side_by_side(session, baseline, "knn", config)
    assert ours["accuracy"] == theirs["accuracy"] > 0.6
