import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from digits_jax import load, load_config
from digits_jax.data.loading import load_dataset
from digits_jax.errors import ConfigError


def flat(split):
    return split.images.reshape(len(split), -1).astype(np.float64), split.labels


@pytest.mark.parametrize("k", [2, 28, 299])
def test_votes_and_their_ties_match_scikit_learn(quick, small_source, k):
    run = quick("svhn_knn", model__k=k)
    dataset = load_dataset(load_config("svhn_knn", {"data.source": small_source}).data)
    peer = KNeighborsClassifier(k).fit(*flat(dataset.train))
    queries, labels = flat(dataset.test)

    shares = peer.predict_proba(queries)
    assert k == 299 or np.any(np.sort(shares)[:, -1] == np.sort(shares)[:, -2]), "no vote was tied"
    assert_allclose(run.predictor.predict_proba(queries), shares, atol=1e-6)
    assert_array_equal(run.predictor.predict(queries), peer.predict(queries))
    assert run.results["accuracy"] == peer.score(queries, labels)


def test_k_is_chosen_on_validation_data(quick, small_source):
    ks, fields = (1, 4, 9, 60), {"data.source": small_source, "data.validation_fraction": 0.2}
    run = quick("mnist_knn", model__k_search=ks, data__validation_fraction=0.2)
    dataset = load_dataset(load_config("mnist_knn", fields).data)
    peers = {k: KNeighborsClassifier(k).fit(*flat(dataset.train)) for k in ks}
    expected = {k: peer.score(*flat(dataset.validation)) for k, peer in peers.items()}

    rows = map(json.loads, (run.workdir / "metrics.jsonl").read_text().splitlines())
    assert {row["k"]: row["validation_accuracy"] for row in rows} == pytest.approx(expected)
    best = max(expected, key=expected.get)
    assert run.results["model"]["k"] == best
    assert run.results["accuracy"] == peers[best].score(*flat(dataset.test))


def test_k_above_the_number_of_examples(quick):
    with pytest.raises(ConfigError, match="k is 701, but there are only 700"):
        quick("svhn_knn", model__k=701)


@pytest.mark.slow
def test_gradient_histograms_beat_pixels_and_survive_saving(quick, digits):
    pixels, histograms = (
        quick(name, model__k_search=()) for name in ("mnist_knn", "mnist_knn_hog")
    )
    assert histograms.results["accuracy"] > pixels.results["accuracy"] + 0.05
    assert_array_equal(
        *(
            model.predict_proba(digits[0])
            for model in (histograms.predictor, load(histograms.workdir))
        )
    )
