"""Everything in a source that looks like data is used, or refused, or named in a warning.

In these tests, `x` is an array of images and `y` is an array of their labels.
"""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import digits_jax
from digits_jax.errors import DataError
from tests.data import sample_files
from tests.data.sample_files import load


@pytest.fixture
def parts(digits):
    """Give three (images, labels) pairs, with 40, 30 and 20 different MNIST images."""
    x, y = digits
    return [(x[:40], y[:40]), (x[60:90], y[60:90]), (x[100:120], y[100:120])]


def count_images(source):
    """Load a source, and return the number of images in each of its splits."""
    return {name: len(split) for name, split in load(source).splits.items()}


# Each of the `save_as` functions takes (images, labels) pairs, with their splits' names as the
# keywords. It saves them in its own way, and returns the path to load.


def save_as_folders(**splits):
    """Save a folder of pictures for each split, deep inside other folders."""
    for name, part in splits.items():
        sample_files.save_class_folders(f"all/wrap/png/{name}", *part)
    sample_files.write("all/wrap/code/main.py", "")
    return "all"


def save_as_tables(**splits):
    """Save a CSV file for each split."""
    for name, part in splits.items():
        sample_files.write(f"all/wrap/{name}.csv", sample_files.make_kaggle_csv(*part))
    return "all"


def save_as_keys(**splits):
    """Save one `.npz` file, whose arrays are named for their splits."""
    arrays = {}
    for name, (x, y) in splits.items():
        arrays[f"x_{name}"] = x
        arrays[f"y_{name}"] = y
    np.savez("train.npz", **arrays)
    return "train.npz"


def concatenate(splits):
    """Return all the splits' images, all their labels, and the name of each image's split."""
    all_x = np.concatenate([x for x, _ in splits.values()])
    all_y = np.concatenate([y for _, y in splits.values()])
    names = np.repeat(list(splits), [len(y) for _, y in splits.values()])
    return all_x, all_y, names


def save_as_a_column(**splits):
    """Save one CSV file, with a column that gives each row's split."""
    x, y, names = concatenate(splits)
    sample_files.make_named_table(x, y).assign(split=names).to_csv("a.csv", index=False)
    return "a.csv"


def save_as_a_column_of_labels_csv(**splits):
    """Save a folder of pictures, whose `labels.csv` gives each picture's split."""
    x, y, names = concatenate(splits)
    rows = [f"{label},{name}" for label, name in zip(y, names, strict=True)]
    sample_files.save_listed_pictures("all", x, rows, "file,label,split\n")
    return "all"


@pytest.mark.parametrize(
    "save",
    [
        save_as_folders,
        save_as_tables,
        save_as_keys,
        save_as_a_column,
        save_as_a_column_of_labels_csv,
    ],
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
def test_every_split_is_used_however_it_is_named_and_stored(save, names, expected, parts):
    source = save(**dict(zip(names.split(), parts, strict=False)))
    if expected is None:
        with pytest.raises(DataError, match="both test and holdout may be the test split"):
            load(source)
    else:
        assert count_images(source) == expected
        assert set(load(source).class_names) <= set("0123456789")


def test_a_file_in_a_folder_may_hold_two_splits(parts, tmp_path):
    save_as_keys(train=parts[0], val=parts[2])
    x, y = parts[1]
    np.savez("test.npz", x=x, y=y)
    assert count_images(tmp_path) == {"train": 40, "validation": 20, "test": 30}


def test_with_no_test_split_evaluate_scores_everything(parts):
    source = save_as_tables(train=parts[0], val=parts[1])
    assert digits_jax.evaluate("handwriting", source)["sizes"] == {"test": 70}


def test_an_unknown_name_in_a_column_of_splits_is_refused(parts):
    with pytest.raises(DataError, match="the split of row 41 is 'b'"):
        load(save_as_a_column(train=parts[0], b=parts[1]))


def test_hdf5_links_are_followed_but_not_to_other_files(parts):
    (x, y), (test_x, test_y), _ = parts
    sample_files.save_hdf5(
        "a.h5", **{"x_train": x, "y_train": y, "raw/data": test_x, "raw/target": test_y}
    )
    with h5py.File("a.h5", "a") as file:
        file["test"] = h5py.SoftLink("/raw")
        file["raw/up"] = h5py.SoftLink("/")  # This link leads round in a circle.
        file["images_train"] = h5py.SoftLink("/x_train")
    assert_array_equal(load("a.h5").test.images[..., 0], test_x)
    with h5py.File("a.h5", "a") as file:
        file["x_val"] = h5py.ExternalLink("other.h5", "/x")
    with pytest.raises(DataError, match="x_val: its values are kept in other files"):
        load("a.h5")


def test_what_is_not_used_is_named_in_a_warning(parts, caplog):
    (x, y), (other_x, _), _ = parts
    source = save_as_tables(train=parts[0], test=parts[1], more=parts[2])
    np.savez("a.npz", x=x, y=y, x_other=other_x)
    sample_files.save_class_folders("pictures", *parts[0])
    sample_files.write("pictures/7/scan.xyz", "")
    sample_files.write("pictures/README.md", "")
    for each in (source, "a.npz", "pictures"):
        load(each)
    named = [message.rpartition(": ")[2] for message in caplog.messages if "not used" in message]
    assert named == ["all/wrap/more.csv.", "x_other.", "7/scan.xyz."]


def test_a_test_folder_beside_a_loose_picture_is_explained(tmp_path):
    (tmp_path / "d" / "test" / "7").mkdir(parents=True)
    for name in ("test/7/a.png", "loose.png"):
        Image.new("L", (28, 28)).save(tmp_path / "d" / name)
    with pytest.raises(DataError, match=r"test is named as a split, but loose\.png beside it"):
        load("d")


def test_class_folders_may_be_inside_a_folder_for_each_writer(parts):
    letters = np.array(list("ABCDEFGHIJ"))
    for writer, (x, y) in zip(("a", "b"), parts, strict=False):
        sample_files.save_class_folders(f"digits/{writer}", x, y)
        sample_files.save_class_folders(f"letters/{writer}", x, letters[y])
    assert load("digits").class_names == tuple("0123456789")
    with pytest.raises(DataError, match=r"Say first or last in config\.data\.label"):
        load("letters")
    assert load("letters", label="last").class_names == tuple("ABCDEFGHIJ")


@pytest.mark.parametrize("ending", ["jpe", "jp2", "tga", "pcx"])
def test_rarer_picture_formats_are_read(ending, parts):
    sample_files.save_class_folders("all", *parts[0])
    other_x, _ = parts[1]
    Image.fromarray(other_x[0]).save(f"all/0/0.{ending}")
    images = load("all", test_fraction=0).train.images
    assert len(images) == 41
    assert abs(images[0, ..., 0] - other_x[0].astype(int)).mean() < 5


def test_pages_and_documents_among_training_pictures_are_refused(parts):
    sample_files.save_class_folders("all", *parts[0])
    other_x, _ = parts[1]
    first, *others = [Image.fromarray(image) for image in other_x[:3]]
    first.save("all/7/pages.tif", save_all=True, append_images=others)
    with pytest.raises(DataError, match=r"pages\.tif: it has 3 pages"):
        load("all")
    sample_files.write("all/0/scan.pdf", "%PDF-1.4")
    with pytest.raises(DataError, match=r"scan\.pdf: it is none of"):
        load("all")


def test_unlabelled_rows_of_a_hugging_face_file_are_counted_in_the_log(
    parts, tmp_path, caplog, handwriting
):
    (x, y), (test_x, _), _ = parts
    y = y.astype(int)
    y[:4] = -1  # This label means that the class is not known.
    sample_files.save_hugging_face("train-0.parquet", x, y)
    sample_files.save_hugging_face("test-0.parquet", test_x, np.full(30, -1))
    dataset = load(tmp_path, test_fraction=0)
    assert dataset.test is None
    assert_array_equal(dataset.train.images[..., 0], x[4:])
    assert "its 4 images are not used" in caplog.text
    assert "its 30 images are not used" in caplog.text
    assert len(handwriting.predict("train-0.parquet")) == 40
