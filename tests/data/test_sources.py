"""The MNIST data sets that ship with the package, and holding out a part of a split."""

import gzip
import hashlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from digits_jax.data.dataset import Split
from digits_jax.data.datasets import mnist
from digits_jax.data.splits import split_off
from tests.data.sample_files import load


@pytest.mark.parametrize(
    ("name", "sha256"),
    [
        ("train-images-idx3", "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"),
        ("train-labels-idx1", "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"),
        ("t10k-images-idx3", "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"),
        ("t10k-labels-idx1", "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"),
    ],
)
def test_the_bundled_files_are_the_official_ones(name, sha256):
    packed = Path(mnist.__file__).with_name(f"{name}-ubyte.gz").read_bytes()
    assert hashlib.sha256(gzip.decompress(packed)).hexdigest() == sha256


def test_mnist_has_its_official_sizes_and_labels():
    dataset = load("mnist")
    assert (dataset.train.images.shape, len(dataset.test)) == ((60_000, 28, 28, 1), 10_000)
    assert dataset.train.images.dtype == np.uint8
    assert list(dataset.train.labels[:5]) == [5, 0, 4, 1, 9]


def test_mnist_42k_has_no_image_in_both_splits():
    dataset = load("mnist_42k")
    train, test = ({image.tobytes() for image in s.images} for s in (dataset.train, dataset.test))
    assert (len(train), len(test), len(train & test)) == (29_400, 12_600, 0)


def test_predictions_are_the_files_own_labels(quick, digits):
    np.save("odd.npy", np.column_stack([digits[1] * 3 + 5, digits[0].reshape(1000, -1)]))
    predictor = quick(data__source="odd.npy").predictor
    assert np.mean(predictor.predict(digits[0]) == digits[1] * 3 + 5) > 0.7


@given(st.lists(st.integers(0, 4), min_size=20, max_size=200), st.floats(0.1, 0.9), st.booleans())
def test_split_off_divides_the_rows_in_the_asked_ratio(labels, fraction, stratify):
    labels = np.array(labels)
    kept, held = split_off(Split(np.arange(len(labels)), labels), fraction, stratify=stratify)
    assert sorted([*kept.images, *held.images]) == list(range(len(labels)))
    assert len(held) == round(fraction * len(labels))
    if stratify:
        share = np.bincount(labels, minlength=5) * len(held) / len(labels)
        assert_allclose(np.bincount(held.labels, minlength=5), share, atol=1.01)
