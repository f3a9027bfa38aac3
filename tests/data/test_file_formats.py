"""Every form gives the same arrays for the same digits."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

import digits_jax
from digits_jax.config.recipes import data_config
from digits_jax.data.loading import load_dataset
from digits_jax.errors import DataError
from tests.data import forms
from tests.data.forms import FORMS, load


@pytest.fixture
def few(digits):
    return digits[0][:70], digits[1][:70]


def assert_holds(split, images, labels):
    assert_array_equal(split.images, images.reshape(split.images.shape), strict=True)
    assert split.images.shape[1:3] == images.shape[1:3]
    assert_array_equal(split.labels, labels)


def by_class(images, labels):
    order = np.argsort(labels, kind="stable")
    return images[order], labels[order]


@pytest.mark.parametrize("name", FORMS)
def test_one_split(name, few):
    FORMS[name](name, *few)
    dataset = load(name, test_fraction=0)
    assert dataset.class_names == tuple("0123456789")
    assert_holds(dataset.train, *few)


def test_a_table_of_many_blocks(few, monkeypatch):
    monkeypatch.setattr("digits_jax.data.readers.csv._BLOCK", 20_000)
    text = forms.kaggle(*few)
    forms.write("a.csv", text.removesuffix("0,0,0\n") + "0.0,0,0")
    assert_holds(load("a.csv", test_fraction=0).train, *few)
    forms.write("a.csv", text + "\n1,2")
    with pytest.raises(DataError, match="row 73: Expected 785"):
        load("a.csv")


@pytest.mark.parametrize(
    "keys",
    [
        "X_train y_train X_test y_test",
        "x_train y_train x_test y_test",
        "train/data train/target test/data test/target",
        "trainImages trainLabels testImages testLabels",
        "train_set_x train_set_y test_set_x test_set_y",
    ],
)
@pytest.mark.parametrize(("name", "save"), [("a.h5", forms.hdf5), ("a.npz", np.savez)])
def test_keys_of_splits(keys, name, save, few):
    x, y = few
    save(name, **dict(zip(keys.split(), (x[:40] / 255, y[:40], x[40:] / 255, y[40:]), strict=True)))
    dataset = load(name)
    assert_holds(dataset.train, x[:40], y[:40])
    assert_holds(dataset.test, x[40:], y[40:])


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (forms.idx_pair, "{}-images-idx3-ubyte"),
        (forms.hugging_face, "{}-00000-of-00001.parquet"),
        (forms.class_folders, "{}ing"),
        (FORMS["kaggle.csv"], "mnist_{}.csv"),
    ],
)
def test_a_folder_with_a_source_for_each_split(save, name, few):
    parts = {
        "train": by_class(few[0][:40], few[1][:40]),
        "test": by_class(few[0][40:], few[1][40:]),
    }
    forms.write("all/README.txt", "Digits")
    for split, part in parts.items():
        save(f"all/{name.format(split)}", *part)
    for split, got in load("all").splits.items():
        assert_holds(got, *parts.pop(split))
    assert not parts


def test_a_separate_test_file_may_differ_in_format_and_scale(few):
    x, y = few
    FORMS["kaggle.csv"]("train.csv", x[:40], y[:40])
    FORMS["flat.npz"]("other.npz", x[40:], y[40:])
    assert_holds(load("train.csv", test_source="other.npz").test, x[40:], y[40:])


def test_a_dark_image_is_not_brightened_and_each_split_has_its_own_range(few):
    x, y = few[0].astype(float), few[1]
    x[0] /= 255
    np.savez("a.npz", x_train=x[:40], y_train=y[:40], x_test=x[40:] > 99, y_test=y[40:])
    dataset = load("a.npz")
    assert_allclose(dataset.train.images[..., 0], x[:40], rtol=1e-6)
    assert_array_equal(dataset.test.images[..., 0], 255 * (x[40:] > 99))


def test_colour_in_each_order(few):
    x, y = np.stack([few[0], few[0] // 2, 255 - few[0]], 3)[:, :20], few[1]
    savemat("extra_32x32.mat", {"X": np.moveaxis(x, 0, -1), "y": np.where(y, y, 10)[:, None]})
    np.savez("first.npz", x=x.transpose(0, 3, 1, 2), y=y)
    forms.hugging_face("svhn.parquet", x, y)
    forms.write("flat.csv", forms.kaggle(x.transpose(0, 3, 1, 2), y))
    for name in ("extra_32x32.mat", "first.npz", "svhn.parquet", "flat.csv"):
        assert_holds(load(name, test_fraction=0, image_shape=(3, 20, 28)).train, x, y)


@pytest.mark.parametrize(
    "given",
    [
        lambda x, y: (x, y.tolist()),
        lambda x, y: (jnp.asarray(x) / 255, jnp.asarray(y)),
        forms.frame,
        lambda x, y: (forms.frame(x, y).drop(columns="label"), pd.Series(y).astype(str)),
        lambda x, y: {"train": forms.bare(y, x)},
    ],
    ids=["numpy", "jax", "frame", "frame_and_series", "dict"],
)
def test_arrays_from_python(given, few):
    data = data_config("arrays", {"data.test_fraction": 0})
    assert_holds(load_dataset(data, arrays=given(*few)).train, *few)


@pytest.mark.parametrize("save", [FORMS["kaggle.csv"], forms.class_folders, forms.listed_pictures])
def test_classes_may_be_text(save, digits, quick):
    names = np.array(["0", "1", "10", "2", "A", "a b", "[red]", "=1+1", "É", "z"])
    x, y = digits[0][:200], names[digits[1][:200]]
    save(source := "letters.csv" if save is FORMS["kaggle.csv"] else "letters", x, y)
    model = digits_jax.load(quick(data__source=source).workdir)
    assert model.class_names == ("0", "1", "2", "10", "=1+1", "A", "[red]", "a b", "z", "É")
    assert np.mean(model.predict(x) == y) > 0.7


@pytest.mark.parametrize("name", ["listed", "hugging_face.parquet"])
def test_pictures_decoded_in_processes(name, few, monkeypatch):
    monkeypatch.setattr("digits_jax.data.readers.pictures._WORTH_PROCESSES", 64)
    FORMS[name](name, *few)
    assert_holds(load(name, test_fraction=0).train, *few)
    if name == "listed":
        forms.write("listed/images/69.png", "")
        with pytest.raises(DataError, match=r"69\.png: it is none of"):
            load(name, picture_size=(28,))


def test_hugging_faces_class_names(few):
    forms.hugging_face("a.parquet", *few, names="jihgfedcba")
    assert_array_equal(load("a.parquet", test_fraction=0).train.labels, 9 - few[1])


def test_pictures_of_mixed_modes_and_sizes_among_stray_files(few):
    image = 255 - few[0][0]
    grey, turned = Image.fromarray(image), Image.Exif()
    turned[0x0112] = 6
    ink = Image.merge("LA", (Image.new("L", (28, 28)), Image.fromarray(255 - image)))
    same = {
        "grey.png": grey,
        "colour.BMP": grey.convert("RGB"),
        "palette.gif": grey.convert("P"),
        "deep.png": Image.fromarray(image.astype(np.uint16) * 257),
        "transparent.png": ink.convert("RGBA"),
    }
    alike = {
        "large.jpg": grey.resize((280, 280), Image.Resampling.NEAREST).convert("CMYK"),
        "narrow.png": grey.crop((4, 0, 24, 28)),
    }
    for stray in (".DS_Store", "a/Thumbs.db", "a/._grey.png", "__MACOSX/a/b.png", "a/notes.txt"):
        forms.write(f"all/wrapper/{stray}", "not a picture")
    Path("all/wrapper/b").mkdir()
    for folder, pictures in (("a", same), ("b", alike)):
        for name, picture in pictures.items():
            picture.save(f"all/wrapper/{folder}/{name}")
    grey.rotate(90).save("all/wrapper/a/turned.png", exif=turned)

    dataset = load("all", test_fraction=0)
    assert dataset.class_names == ("a", "b")
    assert_holds(dataset.train[:6], np.stack([image] * 6), [0] * 6)
    assert abs(dataset.train.images[6:, ..., 0] - image.astype(int)).mean((1, 2)).max() < 6
    assert load("all", test_fraction=0, picture_size=(10, 12)).train.images.shape == (8, 10, 12, 1)


def test_fields_settle_what_a_file_leaves_in_doubt(few):
    noise, y = np.random.default_rng(0).integers(0, 256, (70, 4, 4), np.uint8), few[1]
    FORMS["no_header_label_last.csv"]("ends.csv", noise, y)
    forms.write("two.csv", forms.frame(noise, y).assign(a=y, b=1).drop(columns="label").to_csv())
    np.savez("keys.npz", scans=noise, y=y)
    np.savez("signed.npz", x=noise / 255 - 0.5, y=y)
    for name, field, value in [
        ("ends.csv", "label", "last"),
        ("two.csv", "label", "A"),
        ("keys.npz", "images", "scans"),
        ("signed.npz", "value_range", "-0.5,0.5"),
    ]:
        with pytest.raises(DataError, match=f"{name}.*config.data.{field}"):
            load(name)
        assert_holds(load(name, test_fraction=0, **{field: value}).train, noise, y)


def test_a_model_remembers_a_stated_range(quick, digits):
    x, y = digits[0] / 127.5 - 1, digits[1]
    np.savez("signed.npz", x=x, y=y)
    run = quick(data__source="signed.npz", data__value_range=(-1, 1))
    assert np.mean(digits_jax.load(run.workdir).predict(x) == y) > 0.7
