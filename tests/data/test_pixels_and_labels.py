"""Normalising what real files hold: pixel ranges, opacity, transposed images and odd labels."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import digits_jax
from digits_jax.errors import DataError
from digits_jax.main import main
from tests.conftest import nearest_neighbour
from tests.data import sample_files
from tests.data.sample_files import load


@pytest.fixture
def few(digits):
    """The first 100 digits, as images and labels."""
    return digits[0][:100], digits[1][:100]


def accuracy(data, **fields):
    """Score the bundled model on some data, with these fields of `config.data`."""
    overrides = {f"data.{name}": value for name, value in fields.items()}
    return digits_jax.evaluate("handwriting", data, overrides)["accuracy"]


@pytest.mark.parametrize(
    ("stored", "tolerance"),
    [
        (lambda x: (x / 255 * 16).round().astype(int), 8),
        (lambda x: x / 127.5 - 1, 0),
        (lambda x: x.astype(np.uint16) * 257, 0),
        (lambda x: (x / 255 * 4095).round().astype(np.uint16), 0),
        # These two overshoot black or white, as resized images do.
        (lambda x: x / 255 + 0.12 * (x > 253) - 0.1 * (x < 9) * np.roll(x > 99, 1, 1), 9),
        (lambda x: x * 1.03, 8),
    ],
)
def test_any_stored_range_is_scaled_to_0_to_255(stored, tolerance, few):
    np.savez("a.npz", x=stored(few[0]), y=few[1])
    images = load("a.npz", test_fraction=0).train.images[..., 0]
    assert_allclose(images, few[0], atol=tolerance)
    assert (images.min(), images.max()) == (0, 255)


def test_standardised_pixels_are_refused(few):
    np.savez("a.npz", x=(few[0] / 255 - 0.1307) / 0.3081, y=few[1])
    with pytest.raises(DataError, match=r"pixel of -0\.42.*config\.data\.value_range"):
        load("a.npz")


def test_a_model_trained_on_0_to_16_reads_that_range_and_bytes_alike(digits):
    x, y = (digits[0][:400] / 255 * 16).round(), digits[1][:400]
    model = digits_jax.load(nearest_neighbour((x[:300], y[:300])).workdir)
    assert np.mean(model.predict(x[300:]) == y[300:]) > 0.7
    assert_array_equal(model.predict(x[300:] * 255 / 16), model.predict(x[300:]))


@pytest.mark.parametrize(("colour", "channels"), [(0, 4), (0, 2), (255, 4)])
def test_ink_that_is_stored_only_as_opacity_is_seen(colour, channels, few, handwriting):
    x, y = few
    images = np.full((*x.shape, channels), colour, np.uint8)
    images[..., -1] = x
    np.savez("a.npz", x=images, y=y)
    shown = load("a.npz", test_fraction=0).train.images
    assert_array_equal(shown[..., 0], x if colour else 255 - x)
    assert np.mean(handwriting.predict(images) == y) > 0.97


def test_emnist_is_known_by_its_name_even_with_letters(few, handwriting):
    x, y = few
    sample_files.save_idx_pair(
        "emnist-letters-train-images-idx3-ubyte", x.swapaxes(1, 2).copy(), y + 11
    )
    assert_array_equal(
        load("emnist-letters-train-images-idx3-ubyte", test_fraction=0).train.images[..., 0], x
    )
    assert_array_equal(
        handwriting.predict("emnist-letters-train-images-idx3-ubyte"), handwriting.predict(x)
    )
    sample_files.write("emnist-turned-back.csv", sample_files.make_kaggle_csv(x, y))
    assert accuracy("emnist-turned-back.csv") == accuracy(few)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("coded", [lambda y: y, lambda y: y + 1, lambda y: np.where(y, y, 10)])
def test_matlab_files_are_read_in_any_pixel_order_and_label_coding(
    transposed, coded, few, handwriting
):
    x, y = few
    savemat("a.mat", {"X": (x.swapaxes(1, 2) if transposed else x).reshape(100, -1), "y": coded(y)})
    assert accuracy("a.mat") == accuracy(few) > 0.97
    assert_array_equal(handwriting.predict("a.mat"), handwriting.predict(x))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "advice"),
    [
        (lambda x, y: (x.swapaxes(1, 2), y), ["pixel_order=columns"]),
        (lambda x, y: (x, y + 1), ["label_coding=from_one"]),
        (lambda x, y: (x, np.where(y, y, 10)), ["label_coding=ten_is_zero"]),
        (lambda x, y: (x.swapaxes(1, 2), y + 1), ["pixel_order=columns", "label_coding=from_one"]),
    ],
)
def test_an_unexpected_convention_is_an_error_whose_flags_all_work(stored, advice, few, capsys):
    sample_files.write("a.csv", sample_files.make_kaggle_csv(*stored(*few)))
    train = ["train", "--config=mnist_knn", "--config.model.k=1", "--config.data.source=a.csv"]
    for command in (
        ["evaluate", "--model=handwriting", "--data=a.csv"],
        ["inspect", "a.csv"],
        train,
    ):
        assert main(command) == 1
    # The error's two lines give the flags to correct the data, and the flags to keep it as it is.
    fix_line, keep_line = capsys.readouterr().err.splitlines()[-2:]
    fix = re.findall(r"--config\S+", fix_line)
    keep = re.findall(r"--config\S+", keep_line)
    assert fix == [f"--config.data.{each}" for each in advice]
    assert main([*train, *keep]) == 0

    assert main([*train, *fix, "--workdir=run"]) == 0
    expected = nearest_neighbour(few)
    assert digits_jax.evaluate("run", "a.csv")["confusion"] == expected.results["confusion"]
    assert_array_equal(digits_jax.load("run").predict("a.csv"), expected.predictor.predict(few[0]))
    sample_files.write("upright.csv", sample_files.make_kaggle_csv(*few))
    assert digits_jax.evaluate("run", "upright.csv")["confusion"] == expected.results["confusion"]


def test_predict_stops_at_transposed_rows(few, handwriting):
    rows = few[0].swapaxes(1, 2).reshape(100, -1)
    with pytest.raises(DataError, match="pixel_order=columns"):
        handwriting.predict(rows)
    found = handwriting.predict(rows, {"data.pixel_order": "columns"})
    assert_array_equal(found, handwriting.predict(few[0]))


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_digits_of_another_script_keep_their_order_and_labels(name, few):
    # Rearranging the halves of each digit gives shapes that the bundled model doesn't know.
    x = np.concatenate([few[0][:, 14:], few[0][:, 13::-1]], 1)
    y = few[1] + 1
    if name == "a.mat":
        savemat(name, {"X": x, "y": y})
    else:
        np.savez(name, x=x, y=y)
    model = nearest_neighbour(data__source=name, data__test_fraction=0.0).predictor
    assert_array_equal(model.predict(x), y)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("x{x}_y{y}", np.arange(784)),
        ("x{x}_y{y}", np.arange(784).reshape(28, 28).T.ravel()),
        ("col{x}row{y}", np.arange(784)[::-1]),
        ("p_{x}_{y}", np.arange(784)),
        ("r{y}c{x}", np.roll(np.arange(784), 99)),
    ],
)
def test_columns_are_ordered_by_the_coordinates_in_their_names(name, order, few):
    names = [name.format(x=x, y=y) for y in range(28) for x in range(28)]
    table = pd.DataFrame(few[0].reshape(100, -1), columns=names).iloc[:, order]
    table.assign(label=few[1]).to_csv("a.csv", index=False)
    assert_array_equal(load("a.csv", test_fraction=0).train.images[..., 0], few[0])


def write_with_first_label(text, few):
    """Write a.csv, with `text` in place of the first image's label."""
    sample_files.write("a.csv", sample_files.make_kaggle_csv(few[0], [text, *few[1][1:]]))


@pytest.mark.parametrize("text", ["7E+00", "\uff17", "+7", "'7", "7.0e+00", " 07 "])
def test_other_spellings_of_a_number_are_the_same_class(text, few):
    write_with_first_label(text, few)
    dataset = load("a.csv", test_fraction=0)
    assert (dataset.class_names, dataset.train.labels[0]) == (tuple("0123456789"), 7)


@pytest.mark.parametrize("text", ["n/a", "#DIV/0!", "#VALUE!", "?", "-", "None", "seven", "-1"])
def test_a_missing_or_stray_label_is_named_by_row(text, few):
    write_with_first_label(text, few)
    with pytest.raises(DataError, match=r"a\.csv: the label in row 1 is"):
        load("a.csv")


def test_a_real_class_may_have_a_name_that_looks_missing(few):
    sample_files.write(
        "a.csv",
        sample_files.make_kaggle_csv(few[0], np.where(few[1] == 7, "-", few[1].astype(str))),
    )
    assert load("a.csv").class_names == (*"012345689", "-")
    write_with_first_label("?", few)
    assert load("a.csv", label_coding="as_given").class_names[-1] == "?"


@pytest.mark.parametrize("labels", [[-1] * 30, ["seven", "two"] * 15])
def test_test_labels_that_share_no_class_with_training_are_refused(labels, few):
    x, y = few
    np.savez("a.npz", x_train=x[:70], y_train=y[:70], x_test=x[70:], y_test=labels)
    with pytest.raises(DataError, match=rf"{labels[0]}.*(share no class|missing)"):
        load("a.npz")


def test_a_class_that_training_lacks_is_named(few, capsys):
    x, y = few
    np.savez(
        "a.npz",
        x_train=x[:70][y[:70] != 7],
        y_train=y[:70][y[:70] != 7],
        x_test=x[70:],
        y_test=y[70:],
    )
    assert (
        main(["train", "--config=mnist_knn", "--config.model.k=1", "--config.data.source=a.npz"])
        == 0
    )
    assert "Training had no image of these classes: 7." in capsys.readouterr().out
