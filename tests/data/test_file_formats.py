"""The same digits give the same arrays, whichever file format and layout they were saved in.

In these tests, `x` is an array of images and `y` is an array of their labels.
"""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

import digits_jax
from digits_jax.config.overrides import make_data_config
from digits_jax.data.loading import load_dataset
from digits_jax.errors import DataError
from tests.data import sample_files
from tests.data.sample_files import SAVERS, load


@pytest.fixture
def sample(digits):
    """Give 70 MNIST images and their labels."""
    images, labels = digits
    return images[:70], labels[:70]


def assert_holds(split, images, labels):
    """Check that a loaded split has exactly these images and labels."""
    assert_array_equal(split.images, images.reshape(split.images.shape), strict=True)
    assert split.images.shape[1:3] == images.shape[1:3]
    assert_array_equal(split.labels, labels)


def sort_by_class(images, labels):
    """Put images in the order in which they are read from a folder for each class."""
    order = np.argsort(labels, kind="stable")
    return images[order], labels[order]


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_images_and_labels(name, sample):
    SAVERS[name](name, *sample)
    dataset = load(name, test_fraction=0)
    assert dataset.class_names == tuple("0123456789")
    assert_holds(dataset.train, *sample)


def test_a_csv_file_is_read_across_many_blocks(sample, monkeypatch):
    monkeypatch.setattr("digits_jax.data.readers.csv._BLOCK_CHARACTERS", 20_000)
    text = sample_files.make_kaggle_csv(*sample)
    # With `0.0` in it, the last block is parsed as floats and the others as bytes.
    sample_files.write("a.csv", text.removesuffix("0,0,0\n") + "0.0,0,0")
    assert_holds(load("a.csv", test_fraction=0).train, *sample)
    sample_files.write("a.csv", text + "\n1,2")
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
@pytest.mark.parametrize(("name", "save"), [("a.h5", sample_files.save_hdf5), ("a.npz", np.savez)])
def test_the_keys_of_arrays_name_their_splits(keys, name, save, sample):
    x, y = sample
    arrays = (x[:40] / 255, y[:40], x[40:] / 255, y[40:])
    save(name, **dict(zip(keys.split(), arrays, strict=True)))
    dataset = load(name)
    assert_holds(dataset.train, x[:40], y[:40])
    assert_holds(dataset.test, x[40:], y[40:])


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (sample_files.save_idx_pair, "{}-images-idx3-ubyte"),
        (sample_files.save_hugging_face, "{}-00000-of-00001.parquet"),
        (sample_files.save_class_folders, "{}ing"),
        (SAVERS["kaggle.csv"], "mnist_{}.csv"),
    ],
)
def test_a_folder_with_a_source_for_each_split(save, name, sample):
    x, y = sample
    parts = {
        "train": sort_by_class(x[:40], y[:40]),
        "test": sort_by_class(x[40:], y[40:]),
    }
    sample_files.write("all/README.txt", "Digits")
    for split, part in parts.items():
        save(f"all/{name.format(split)}", *part)
    for split, loaded in load("all").splits.items():
        assert_holds(loaded, *parts.pop(split))
    assert not parts


def test_a_separate_test_file_may_differ_in_format_and_scale(sample):
    x, y = sample
    SAVERS["kaggle.csv"]("train.csv", x[:40], y[:40])
    SAVERS["flat.npz"]("other.npz", x[40:], y[40:])
    assert_holds(load("train.csv", test_source="other.npz").test, x[40:], y[40:])


def test_a_dark_image_is_not_brightened_and_each_split_has_its_own_range(sample):
    x, y = sample
    x = x.astype(float)
    x[0] /= 255
    np.savez("a.npz", x_train=x[:40], y_train=y[:40], x_test=x[40:] > 99, y_test=y[40:])
    dataset = load("a.npz")
    assert_allclose(dataset.train.images[..., 0], x[:40], rtol=1e-6)
    assert_array_equal(dataset.test.images[..., 0], 255 * (x[40:] > 99))


def test_colour_channels_may_come_first_or_last(sample):
    grey, y = sample
    colour = np.stack([grey, grey // 2, 255 - grey], axis=3)
    x = colour[:, :20]  # The images are not square, so that mixing up their axes would show.
    sample_files.save_svhn_mat("extra_32x32.mat", x, y)
    np.savez("first.npz", x=x.transpose(0, 3, 1, 2), y=y)
    sample_files.save_hugging_face("svhn.parquet", x, y)
    sample_files.write("flat.csv", sample_files.make_kaggle_csv(x.transpose(0, 3, 1, 2), y))
    for name in ("extra_32x32.mat", "first.npz", "svhn.parquet", "flat.csv"):
        assert_holds(load(name, test_fraction=0, image_shape=(3, 20, 28)).train, x, y)


@pytest.mark.parametrize(
    "make_input",
    [
        lambda x, y: (x, y.tolist()),
        lambda x, y: (jnp.asarray(x) / 255, jnp.asarray(y)),
        sample_files.make_named_table,
        lambda x, y: (
            sample_files.make_named_table(x, y).drop(columns="label"),
            pd.Series(y).astype(str),
        ),
        lambda x, y: {"train": sample_files.make_unnamed_table(y, x)},
    ],
    ids=["numpy", "jax", "frame", "frame_and_series", "dict"],
)
def test_arrays_from_python(make_input, sample):
    data = make_data_config("arrays", {"data.test_fraction": 0})
    assert_holds(load_dataset(data, arrays=make_input(*sample)).train, *sample)


@pytest.mark.parametrize(
    "save",
    [SAVERS["kaggle.csv"], sample_files.save_class_folders, sample_files.save_listed_pictures],
)
def test_classes_may_be_text(save, digits, quick):
    names = np.array(["0", "1", "10", "2", "A", "a b", "[red]", "=1+1", "É", "z"])
    images, labels = digits
    x = images[:200]
    y = names[labels[:200]]
    source = "letters.csv" if save is SAVERS["kaggle.csv"] else "letters"
    save(source, x, y)
    model = digits_jax.load(quick(data__source=source).workdir)
    assert model.class_names == ("0", "1", "2", "10", "=1+1", "A", "[red]", "a b", "z", "É")
    assert np.mean(model.predict(x) == y) > 0.7


@pytest.mark.parametrize("name", ["listed", "hugging_face.parquet"])
def test_many_pictures_are_decoded_in_processes(name, sample, monkeypatch):
    monkeypatch.setattr("digits_jax.data.readers.pictures._MIN_PICTURES_FOR_PROCESSES", 64)
    SAVERS[name](name, *sample)
    assert_holds(load(name, test_fraction=0).train, *sample)
    if name == "listed":
        sample_files.write("listed/images/69.png", "")
        with pytest.raises(DataError, match=r"69\.png: it is none of"):
            load(name, picture_size=(28,))


def test_class_names_are_read_from_a_hugging_face_file(sample):
    x, y = sample
    sample_files.save_hugging_face("a.parquet", x, y, class_names="jihgfedcba")
    # Classes are numbered in alphabetical order, which is the reverse of the file's order.
    assert_array_equal(load("a.parquet", test_fraction=0).train.labels, 9 - y)


def test_pictures_of_mixed_modes_and_sizes_among_stray_files(sample):
    images, _ = sample
    image = 255 - images[0]
    grey = Image.fromarray(image)
    # This is black ink on a transparent background. "LA" means grey with an opacity channel.
    ink = Image.merge("LA", (Image.new("L", (28, 28)), Image.fromarray(255 - image)))
    # Class a's pictures must give exactly `image`, and class b's must come close to it.
    exact = {
        "grey.png": grey,
        "colour.BMP": grey.convert("RGB"),
        "palette.gif": grey.convert("P"),
        "deep.png": Image.fromarray(image.astype(np.uint16) * 257),
        "transparent.png": ink.convert("RGBA"),
    }
    approximate = {
        "large.jpg": grey.resize((280, 280), Image.Resampling.NEAREST).convert("CMYK"),
        "narrow.png": grey.crop((4, 0, 24, 28)),
    }
    for stray in (".DS_Store", "a/Thumbs.db", "a/._grey.png", "__MACOSX/a/b.png", "a/notes.txt"):
        sample_files.write(f"all/wrapper/{stray}", "not a picture")
    Path("all/wrapper/b").mkdir()
    for folder, pictures in (("a", exact), ("b", approximate)):
        for name, picture in pictures.items():
            picture.save(f"all/wrapper/{folder}/{name}")
    # A camera that is held sideways stores a note of how to turn the picture upright.
    camera_notes = Image.Exif()
    camera_notes[ExifTags.Base.Orientation] = 6  # This means a quarter turn clockwise.
    grey.rotate(90).save("all/wrapper/a/turned.png", exif=camera_notes)

    dataset = load("all", test_fraction=0)
    assert dataset.class_names == ("a", "b")
    assert_holds(dataset.train[:6], np.stack([image] * 6), [0] * 6)
    errors = abs(dataset.train.images[6:, ..., 0] - image.astype(int))
    assert errors.mean(axis=(1, 2)).max() < 6
    assert load("all", test_fraction=0, picture_size=(10, 12)).train.images.shape == (8, 10, 12, 1)


def test_config_fields_decide_what_a_file_leaves_in_doubt(sample):
    _, y = sample
    noise = np.random.default_rng(0).integers(0, 256, (70, 4, 4), np.uint8)
    SAVERS["no_header_label_last.csv"]("ends.csv", noise, y)
    two_possible_labels = (
        sample_files.make_named_table(noise, y).assign(a=y, b=1).drop(columns="label")
    )
    sample_files.write("two.csv", two_possible_labels.to_csv())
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
    images, y = digits
    x = images / 127.5 - 1
    np.savez("signed.npz", x=x, y=y)
    run = quick(data__source="signed.npz", data__value_range=(-1, 1))
    assert np.mean(digits_jax.load(run.workdir).predict(x) == y) > 0.7
