import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from digits_jax.errors import ConfigError
from digits_jax.sklearn import DigitsClassifier


@pytest.fixture
def table(digits):
    return digits[0][:600].reshape(600, -1), digits[1][:600]


def test_a_knn_after_pca_is_scikit_learns(table):
    ours, theirs = (
        cross_val_score(make_pipeline(PCA(30, random_state=0), knn), *table, cv=2)
        for knn in (DigitsClassifier("mnist_knn", {"model.k": 3}), KNeighborsClassifier(3))
    )
    assert_allclose(ours, theirs)


def test_a_search_over_a_field_in_a_pipeline(table):
    digits = DigitsClassifier("mnist_dnn", {"train.epochs": 0.2})
    grid = {"digitsclassifier__optimizer__learning_rate": np.array([1e-12, 3e-3])}
    search = GridSearchCV(make_pipeline(StandardScaler(), digits), grid, cv=2, error_score="raise")
    slow, fast = search.fit(*table).cv_results_["mean_test_score"]
    assert slow < 0.3 < 0.6 < fast
    assert digits.overrides == {"train.epochs": 0.2}


def test_images_and_labels_of_any_type(digits):
    images, names = digits[0][:300], np.array(["10", "9", "x"])[digits[1][:300] % 3]
    with pytest.raises(NotFittedError):
        DigitsClassifier().predict(images)
    classifier = DigitsClassifier("mnist_knn", {"model.k": 1}).fit(images, names)
    assert_array_equal(classifier.predict(images), names)
    assert_array_equal(classifier.classes_[classifier.predict_proba(images).argmax(1)], names)


def test_it_survives_joblib(table):
    classifier = DigitsClassifier("mnist_dnn", {"train.epochs": 0.2}).fit(*table)
    joblib.dump(classifier, "a.joblib")
    assert_array_equal(
        joblib.load("a.joblib").predict_proba(table[0]), classifier.predict_proba(table[0])
    )


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["mnist_fast", "mnist_cnn"])
def test_a_recipe_learns_scikit_learns_digits(recipe):
    images, labels = load_digits(return_X_y=True)
    classifier = DigitsClassifier(recipe).fit(images[::2], labels[::2])
    assert classifier.score(images[1::2], labels[1::2]) > 0.93


def test_a_readers_recipe_is_refused():
    lines = [np.zeros((32, 40)), np.zeros((32, 60))]
    with pytest.raises(ConfigError, match="reads whole strings"):
        DigitsClassifier("svhn_numbers_fast").fit(lines, ["12", "345"])
