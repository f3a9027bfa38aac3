"""Everything that looks like data is used, refused or named."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import digits_jax
from digits_jax.errors import DataError
from tests.data import forms
from tests.data.forms import load


@pytest.fixture
def parts(digits):
    """Three sets of 40, 30 and 20 images."""
    return [tuple(array[a:b] for array in digits) for a, b in ((0, 40), (60, 90), (100, 120))]


def sizes(source, **fields):
    return {name: len(split) for name, split in load(source, **fields).splits.items()}


def as_folders(**splits):
    for name, part in splits.items():
        forms.class_folders(f"all/wrap/png/{name}", *part)
    forms.write("all/wrap/code/main.py", "")
    return "all"


def as_tables(**splits):
    for name, part in splits.items():
        forms.write(f"all/wrap/{name}.csv", forms.kaggle(*part))
    return "all"


def as_keys(**splits):
    arrays = {
        f"{k}_{name}": a for name, part in splits.items() for k, a in zip("xy", part, strict=True)
    }
    np.savez("train.npz", **arrays)
    return "train.npz"


def together(splits):
    names = np.repeat(list(splits), [len(labels) for _, labels in splits.values()])
    return *map(np.concatenate, zip(*splits.values(), strict=True)), names


def as_a_column(**splits):
    x, y, names = together(splits)
    forms.frame(x, y).assign(split=names).to_csv("a.csv", index=False)
    return "a.csv"


def as_a_column_of_labels_csv(**splits):
    x, y, names = together(splits)
    rows = [f"{label},{name}" for label, name in zip(y, names, strict=True)]
    forms.listed_pictures("all", x, rows, "file,label,split\n")
    return "all"


@pytest.mark.parametrize(
    "save", [as_folders, as_tables, as_keys, as_a_column, as_a_column_of_labels_csv]
)
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("training testing", {"train": 40, "test": 30}),
        ("train holdout dev", {"train": 40, "test": 30, "validation": 20}),
        ("train test eval", {"train": 40, "test": 30, "validation": 20}),
        ("train eval extra", {"train": 60, "test": 30}),
        ("train test holdout", None),
    ],
)
def test_splits(save, names, expected, parts):
    source = save(**dict(zip(names.split(), parts, strict=False)))
    if expected is None:
        with pytest.raises(DataError, match="both test and holdout may be the test split"):
            load(source)
    else:
        assert sizes(source) == expected
        assert set(load(source).class_names) <= set("0123456789")


def test_a_folders_file_may_hold_two_splits(parts, tmp_path):
    as_keys(train=parts[0], val=parts[2])
    np.savez("test.npz", x=parts[1][0], y=parts[1][1])
    assert sizes(tmp_path) == {"train": 40, "validation": 20, "test": 30}


def test_with_no_test_split_evaluate_scores_everything(parts):
    source = as_tables(train=parts[0], val=parts[1])
    assert digits_jax.evaluate("handwriting", source)["sizes"] == {"test": 70}


def test_a_column_of_splits_that_says_nothing_plain(parts):
    with pytest.raises(DataError, match="the split of row 41 is 'b'"):
        load(as_a_column(train=parts[0], b=parts[1]))


def test_links_in_hdf5(parts):
    (x, y), (test_x, test_y), _ = parts
    forms.hdf5("a.h5", **{"x_train": x, "y_train": y, "raw/data": test_x, "raw/target": test_y})
    with h5py.File("a.h5", "a") as file:
        file["test"], file["raw/up"] = h5py.SoftLink("/raw"), h5py.SoftLink("/")
        file["images_train"] = h5py.SoftLink("/x_train")
    assert_array_equal(load("a.h5").test.images[..., 0], test_x)
    with h5py.File("a.h5", "a") as file:
        file["x_val"] = h5py.ExternalLink("other.h5", "/x")
    with pytest.raises(DataError, match="x_val: its values are kept in other files"):
        load("a.h5")


def test_what_is_not_used_is_named(parts, caplog):
    source = as_tables(train=parts[0], test=parts[1], more=parts[2])
    np.savez("a.npz", x=parts[0][0], y=parts[0][1], x_other=parts[1][0])
    forms.class_folders("pictures", *parts[0])
    forms.write("pictures/7/scan.xyz", "")
    forms.write("pictures/README.md", "")
    for each in (source, "a.npz", "pictures"):
        load(each)
    named = [message.rpartition(": ")[2] for message in caplog.messages if "not used" in message]
    assert named == ["all/wrap/more.csv.", "x_other.", "7/scan.xyz."]


def test_folders_of_writers(parts):
    for writer, part in zip(("a", "b"), parts, strict=False):
        forms.class_folders(f"digits/{writer}", *part)
        forms.class_folders(f"letters/{writer}", part[0], np.array(list("ABCDEFGHIJ"))[part[1]])
    assert load("digits").class_names == tuple("0123456789")
    with pytest.raises(DataError, match=r"Say first or last in config\.data\.label"):
        load("letters")
    assert load("letters", label="last").class_names == tuple("ABCDEFGHIJ")


@pytest.mark.parametrize("ending", ["jpe", "jp2", "tga", "pcx"])
def test_rarer_pictures(ending, parts):
    forms.class_folders("all", *parts[0])
    Image.fromarray(parts[1][0][0]).save(f"all/0/0.{ending}")
    images = load("all", test_fraction=0).train.images
    assert len(images) == 41
    assert abs(images[0, ..., 0] - parts[1][0][0].astype(int)).mean() < 5


def test_pages_and_documents_among_training_pictures_are_refused(parts):
    forms.class_folders("all", *parts[0])
    first, *others = map(Image.fromarray, parts[1][0][:3])
    first.save("all/7/pages.tif", save_all=True, append_images=others)
    with pytest.raises(DataError, match=r"pages\.tif: it has 3 pages"):
        load("all")
    forms.write("all/0/scan.pdf", "%PDF-1.4")
    with pytest.raises(DataError, match=r"scan\.pdf: it is none of"):
        load("all")


def test_hugging_faces_unlabelled_rows(parts, tmp_path, caplog, handwriting):
    (x, y), (test_x, _), _ = parts
    forms.hugging_face("train-0.parquet", x, np.where(np.arange(40) < 4, -1, y.astype(int)))
    forms.hugging_face("test-0.parquet", test_x, np.full(30, -1))
    dataset = load(tmp_path, test_fraction=0)
    assert dataset.test is None
    assert_array_equal(dataset.train.images[..., 0], x[4:])
    assert "its 4 images are not used" in caplog.text
    assert "its 30 images are not used" in caplog.text
    assert len(handwriting.predict("train-0.parquet")) == 40
