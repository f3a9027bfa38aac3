import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from digits_jax.data.dataset import Split
from digits_jax.tasks import TASKS


def score(log_probabilities, labels):
    images = np.zeros((len(labels), 1, 1, 1), np.uint8)
    return TASKS["classification"].score(log_probabilities, Split(images, labels), ())


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(1, 200), st.integers(2, 12), st.integers(0, 2**32))
def test_against_scikit_learn(count, classes, seed):
    rng = np.random.default_rng(seed)
    shares, labels = rng.dirichlet(np.ones(classes), count), rng.integers(classes, size=count)
    predicted, every = shares.argmax(1), np.arange(classes)

    ours = score(np.log(shares), labels)

    precision, recall, *_ = metrics.precision_recall_fscore_support(
        labels, predicted, labels=every, average=None, zero_division=0
    )
    assert ours["accuracy"] == metrics.accuracy_score(labels, predicted)
    assert ours["loss"] == pytest.approx(metrics.log_loss(labels, shares, labels=every))
    assert_allclose(ours["precision"], precision)
    assert_allclose(ours["recall"], recall)
    assert_array_equal(ours["confusion"], metrics.confusion_matrix(labels, predicted, labels=every))


def test_an_infinite_loss_is_none():
    assert score(np.array([[0, -np.inf]]), np.array([1]))["loss"] is None
