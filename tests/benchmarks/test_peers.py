"""From the same weights and batches, every peer finds our losses."""

import pytest
from numpy.testing import assert_allclose

from benchmarks import contenders as who
from benchmarks.session import Job
from digits_jax import load_config

MNIST = ("mnist_dnn", "mnist_cnn", "mnist_deep_cnn")
EXTRA = [(who.TENSORFLOW, recipe) for recipe in MNIST] + [
    (peer, recipe)
    for peer in (who.KERAS, who.PYTORCH, who.PYTORCH_TUNED)
    for recipe in ("mnist_deep_cnn", "svhn_bn")
]
CASES = [(who.NUMPY, "svhn_bn")] + [
    pytest.param(*case, marks=pytest.mark.peers) for case in [*EXTRA, (who.FLAX, "mnist_deep_cnn")]
]


def side_by_side(session, peer, task, config):
    arguments = {"work": str(session.work(config, session.dataset(config)).folder)}
    session.alternate("test", "test", [Job(one, task, arguments) for one in (who.OURS, peer)], 1)
    ours, theirs = session.record["rows"]
    if theirs.get("missing") == "not installed":
        pytest.skip(f"{peer.package} is not installed")
    return ours, theirs


@pytest.mark.parametrize(("peer", "recipe"), CASES, ids=lambda value: getattr(value, "name", value))
def test_the_same_losses(session, small_source, peer, recipe):
    fields = {"data.source": small_source, "train.epochs": 2, "train.batch_size": 140}
    # From the deeper CNN's own tiny weights, Adam turns one rounding into another path.
    fields |= {"train.steps_per_epoch": 5, "model.init_stddev": 0.01}
    config = load_config(recipe, fields)
    ours, theirs = side_by_side(session, peer, "train", config)
    assert ours["losses"][-1] < 0.98 * ours["losses"][0], "too flat to tell anything"
    assert_allclose(theirs["losses"], ours["losses"], rtol=2e-4)


@pytest.mark.peers
@pytest.mark.parametrize(
    "peer",
    [who.SCIKIT_LEARN, who.FAISS, who.FAISS_TUNED, who.PYTORCH_KNN],
    ids=lambda peer: peer.name,
)
def test_the_same_knn_accuracy(session, small_source, peer):
    config = load_config("svhn_knn", {"data.source": small_source})
    ours, theirs = side_by_side(session, peer, "knn", config)
    assert ours["accuracy"] == theirs["accuracy"] > 0.6
