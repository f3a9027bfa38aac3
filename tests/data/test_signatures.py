"""A duplicate image is still found after it has been recoloured, inverted, rescaled or padded."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

import digits_jax
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.datasets import mnist
from digits_jax.data.signatures import are_duplicates, compute_signatures, find_first_duplicate
from digits_jax.main import main
from tests.conftest import nearest_neighbour
from tests.data import sample_files


def pad(images, value, before=2, after=2):
    """Add `before` pixels of one value at the top and left, and `after` at the other two sides."""
    sides = [(0, 0)] * images.ndim
    sides[1] = sides[2] = (before, after)
    return np.pad(images, sides, constant_values=value)


CHANGES = {
    "rgb": lambda x: np.stack([x] * 3, 3),
    "tinted": lambda x: (x[..., None] * [0.9, 0.3, 0.5] + 20).round(),
    "inverted": lambda x: 255 - x,
    "divided by 256": lambda x: x / 256,
    "faint": lambda x: (x * 0.4 + 50).round(),
    "from 0 to 16": lambda x: (x / 255 * 16).round(),
    "from -1 to 1": lambda x: x / 127.5 - 1,
    "padded": lambda x: pad(x, 0),
    "padded in white on two sides": lambda x: pad(x, 255, 0, 4),
}


@pytest.fixture(scope="module")
def photos():
    """Smooth colour textures with no plain background, as SVHN's are."""
    rng = np.random.default_rng(0)
    light, tint = (
        ndimage.gaussian_filter(rng.normal(size=(400, 32, 32, n)), (0, 1.5, 1.5, 0)) for n in (1, 3)
    )
    return (128 + 150 * light + 10 * tint).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def run(digits, tmp_path_factory):
    """A run that was trained on the first 300 digits, and tested on the next 40."""
    x, y = digits
    splits = {"train": (x[:300], y[:300]), "test": (x[300:340], y[300:340])}
    return nearest_neighbour(splits, tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("change", CHANGES)
def test_evaluate_leaves_out_exactly_the_duplicates(change, run, digits):
    x, y = (array[260:340] for array in digits)
    results = digits_jax.evaluate(run.workdir, (CHANGES[change](x), y))
    assert results["copies_left_out"] == {"test": 40}
    assert results["class_counts"]["test"] == run.results["class_counts"]["test"]


def test_train_and_inspect_find_duplicates_in_padded_picture_files(digits, capsys):
    x, y = digits
    np.savez("train.npz", x=x[:300], y=y[:300])
    sample_files.save_class_folders("test", 255 - pad(x[260:340], 0), y[260:340])
    run = nearest_neighbour(data__source="train.npz", data__test_source="test")
    assert run.results["copies_left_out"] == {"test": 40}

    np.savez("a.npz", x_train=x[:100], y_train=y[:100], x_test=255 - x[90:120], y_test=y[90:120])
    assert main(["inspect", "a.npz"]) == 0
    assert "test 30 28 x 28 x 1 0 to 255 0 10 -" in " ".join(capsys.readouterr().out.split())


def test_the_bundled_model_knows_its_training_images(digits):
    x, y = mnist.load_first_images(50)
    data = 255 - np.concatenate([x, digits[0][:50]]), np.append(y, digits[1][:50])
    assert digits_jax.evaluate("handwriting", data)["copies_left_out"] == {"test": 50}


@pytest.mark.parametrize(
    "change",
    [
        lambda x: (x @ [[0.299], [0.587], [0.114]]).round(),
        lambda x: x @ [[0.2125], [0.7154], [0.0721]],
        lambda x: 255 - x,
        lambda x: pad(x, 0),
        lambda x: np.pad(x, ((0, 0), (0, 0), (0, 5), (0, 0))),
    ],
)
def test_changed_photographs_are_found_and_other_photographs_are_not(change, photos):
    found = are_duplicates(compute_signatures(change(photos)), compute_signatures(photos[:200]))
    assert found[:200].mean() >= 0.99
    assert not found[200:].any()


def test_photographs_made_grey_by_the_mean_of_their_channels_are_found(photos):
    colourful = np.concatenate([photos[:200, ..., :2], photos[200:, ..., :1]], 3)
    seen = Dataset(("0",), Split(colourful[:100], np.zeros(100, np.int32))).seen_signatures()
    found = are_duplicates(compute_signatures(colourful.mean(3, keepdims=True)), seen)
    assert_array_equal(found, np.arange(200) < 100)


def test_none_of_mnists_test_images_is_a_duplicate():
    train, test = (
        compute_signatures(split.images[..., None]) for split in mnist.load_official().values()
    )
    assert not are_duplicates(test, train).any()


def test_a_turned_or_mirrored_digit_is_another_image(digits):
    x = digits[0][digits[1] == 6][..., None]
    for other in (x[:, ::-1, ::-1], x[:, :, ::-1], x.swapaxes(1, 2)):
        assert not are_duplicates(compute_signatures(other), compute_signatures(x)).any()


@given(st.integers(0, 99), st.integers(0, 600), st.integers(0, 300))
def test_the_search_finds_what_comparing_every_pair_does(seed, queries, known):
    rng = np.random.default_rng(seed)
    centres = rng.integers(-60, 60, (40, 16))

    def draw_signatures(count):
        """Draw signatures near the centres or their negatives, each of a random kind."""
        points = centres[rng.integers(40, size=count)] * rng.choice([-1, 1], (count, 1))
        points += rng.integers(-1, 2, (count, 16)) * rng.integers(0, 5, (count, 1))
        return np.column_stack([points, rng.integers(3, size=count)]).astype(np.int8)

    first, second = draw_signatures(queries), draw_signatures(known)
    a, b = first[:, None, :16].astype(float), second[:, :16].astype(float)
    distances = np.minimum(np.linalg.norm(a - b, axis=2), np.linalg.norm(a + b, axis=2))
    near = distances <= 127 * np.array([0.15, 0.04, 0.07])[first[:, 16:]]
    # A last column of ones makes the result `known` for a query that has no match.
    expected = np.column_stack([near, np.ones(queries)]).argmax(1)
    assert_array_equal(find_first_duplicate(first, second), expected)
