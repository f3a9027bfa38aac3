"""A bad data file gives a short `DataError` that names the file and the cause, and does no harm."""

import gzip
import struct
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from digits_jax.errors import DataError
from tests.data import sample_files
from tests.data.sample_files import SAVERS, load

# This is a header and one good row. Each bad table adds a row to it.
CSV_START = "label,pixel0,pixel1,pixel2,pixel3\n1,0,0,0,9\n"
ONE_FILE_OF_EACH_FORMAT = [
    "kaggle.csv",
    "packed.csv.gz",
    "table.npy",
    "flat.npz",
    "half_precision.h5",
    "svhn_order.mat",
    "rows.mat",
    "t10k-images.idx3-ubyte",
    "train-images-idx3-ubyte.gz",
    "hugging_face.parquet",
]
# These are four tiny images and their labels.
X = np.arange(64.0).reshape(4, 4, 4)
Y = np.arange(4)
MAX_MESSAGE_LENGTH = 600


def assert_refused(name, cause):
    """Check that loading a file gives a short error, which names it and then matches `cause`."""
    with pytest.raises(DataError, match=f"{name}.*{cause}") as raised:
        load(name)
    assert len(str(raised.value)) < MAX_MESSAGE_LENGTH


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV_START.partition("\n")[0], "holds no images"),
        (CSV_START + "\n2,0,0\n", "row 4: Expected 5 columns, got 3"),
        ("1,0\n" + "2,0,0,0,0\n" * 3, "row 2: Expected 2 columns, got 5"),
        (CSV_START + "2,0,,0,0\n", "row 2 of the images has a pixel of nan"),
        (CSV_START + "2,0,NaN,0,0\n", "row 2 of the images has a pixel of nan"),
        (CSV_START + "2,0,300,0,0\n", "row 2 of the images has a pixel of 300"),
        (CSV_START + "2,0,x,0,0\n", "column 3, row 3.*'x'"),
        (CSV_START + "2,x,0,0,0\n", "row 2 of the images has 'x' for a pixel, in column 'pixel0'"),
        (CSV_START + ",0,0,0,0\n", "label in row 2 is missing"),
        (CSV_START + "0.5,0,0,0,0\n", "label in row 2 is 0.5"),
        (CSV_START + "1,0,0,0,0\n", "every training label is 1, a single class"),
        ("label,a,b\n1,0,0\n2,0,0\n", "2 pixels don't make a square.*image_shape"),
        ("p1,p2,p3,p4\n0,0,0,9\n", "has no labels"),
        ("0,0,0,9\n0,0,9,9\n", "has no labels"),
        ("ImageId,Label\n1,0\n2,0\n", "no columns of pixels"),
        (CSV_START.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused(content, cause):
    sample_files.write("a.csv", content)
    assert_refused("a.csv", cause)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X, "y": Y[:3]}, r"4 images, but labels of shape \(3,\)"),
        ({"x": np.where(X == 40, np.nan, X), "y": Y}, "row 3 of the images has a pixel of nan"),
        ({"x": X, "y": [0, 1, np.nan, 1]}, "label in row 3 is missing"),
        ({"x": X, "y": np.tri(4)}, "row 2 of them is not one-hot"),
        ({"x_train": X, "x_test": X, "y_test": Y}, "has no labels to train on"),
        ({"x_train": X, "y_train": Y, "x_test": X[:, :2], "y_test": Y}, "test"),
        ({"x": X, "images": X + 1, "y": Y}, "are alike"),
        ({"x": X[:0], "y": Y[:0]}, "holds no images"),
    ],
)
@pytest.mark.parametrize(("name", "save"), [("a.h5", sample_files.save_hdf5), ("a.npz", np.savez)])
def test_bad_named_arrays_are_refused(arrays, cause, name, save):
    save(name, **arrays)
    assert_refused(name, cause)


@pytest.mark.parametrize("name", ONE_FILE_OF_EACH_FORMAT)
def test_a_failed_download_is_refused(name, digits):
    images, labels = digits
    SAVERS[name](name, images[:20], labels[:20])
    content = Path(name).read_bytes()
    cut_off = content[: len(content) * 3 // 5]
    web_page = b"\n<!DOCTYPE html><p>Sign in"
    for damaged, cause in ((cut_off, ""), (b"", "empty"), (web_page, "HTML")):
        sample_files.write(name, damaged)
        assert_refused(name, cause)


@pytest.mark.parametrize("offset", [145, 184, 185])
def test_a_mat_header_that_would_crash_scipy_is_refused(offset):
    savemat("a.mat", {"X": X, "y": Y})
    content = bytearray(Path("a.mat").read_bytes())
    content[offset] = 0x2F  # This says that X is complex, or has a type that doesn't exist.
    sample_files.write("a.mat", content)
    assert_refused("a.mat", "key X: it is damaged")


def test_a_pickle_is_never_loaded():
    class Trap:
        """Loading a pickle of this object creates a file called `unpickled`."""

        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("a.npy", np.array([[Trap()]]), allow_pickle=True)
    np.savez("a.npz", x=np.array([[Trap()]]), y=Y)
    sample_files.write("mnist.pkl.gz", gzip.compress(b"."))
    assert_refused("a.npy", "Python objects")
    assert_refused("a.npz", "key x: it holds pickled")
    assert_refused("mnist.pkl.gz", "Pickles are never read")
    assert not Path("unpickled").exists()


def test_a_header_that_claims_a_terabyte_is_refused():
    shape = (2**30, 32, 32)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", shape, np.uint8, chunks=True)
    sample_files.write(
        "a-idx3-ubyte", struct.pack(">4I", sample_files.IDX_OF_BYTES + len(shape), *shape)
    )
    header = {"descr": "u1", "fortran_order": False, "shape": shape}
    with Path("a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("a.npy", "x.npy")
    savemat("a.mat", {"X": np.zeros((7, 32, 32), np.uint8)})
    true_shape = struct.pack("<3i", 7, 32, 32)
    false_shape = struct.pack("<3i", *shape)
    sample_files.write("a.mat", Path("a.mat").read_bytes().replace(true_shape, false_shape))

    for name in ("a.h5", "a-idx3-ubyte", "a.npy", "a.npz", "a.mat"):
        assert_refused(name, "1,024 GiB, past the limit")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("images/1.png", "<html>", "1.png: it is none of PNG"),
        ("images/1.png", sample_files.encode_png(X[0].astype(np.uint8))[:45], "1.png: .*truncated"),
        ("images/9.heic", "", "no row for images/9.heic"),
        ("labels.csv", "file,label\n0.png,1\n1.png,\n", "row 3 has no label"),
        ("labels.csv", "file,label\n0.png,1\n../x.png,2\n", "row 3 names '../x.png'"),
        ("labels.csv", "file,label\n0.png,1\n0.png,2\n", "row 3 gives '0.png' a second label"),
    ],
    ids=range(6),
)
def test_a_bad_file_in_a_folder_is_refused(name, content, cause):
    sample_files.save_listed_pictures("all", X.astype(np.uint8), Y)
    sample_files.write(f"all/{name}", content)
    assert_refused("all", cause)


def test_a_picture_outside_the_class_folders_is_refused():
    sample_files.save_class_folders("all", X.astype(np.uint8), Y)
    sample_files.write("all/loose.png", "")
    assert_refused("all", "loose.png has no label")


def damage(content, rng):
    """Return a file's content with up to three random changes, which insert, alter or cut bytes."""
    damaged = bytearray(content)
    num_changes = rng.integers(1, 4)
    for offset in rng.integers(len(damaged), size=num_changes):
        new_byte = rng.bytes(1)
        num_replaced = rng.choice([0, 1, 1, 1, 9])
        damaged[offset : offset + num_replaced] = new_byte
    return damaged


@pytest.mark.parametrize("name", [*ONE_FILE_OF_EACH_FORMAT, "no_header.csv", "listed"])
def test_a_randomly_damaged_file_gives_a_data_set_or_a_data_error(name, digits):
    images, labels = digits
    tiny_images = images[:12, ::9, ::9].copy()
    SAVERS[name](name, tiny_images, labels[:12])
    assert len(load(name, test_fraction=0).train) == 12

    # In a folder of pictures, the last three paths are `labels.csv` and two of the pictures.
    files = [path for path in sorted(Path().rglob("*"))[-3:] if path.is_file()]
    rng = np.random.default_rng(0)
    for _ in range(150):
        path = files[rng.integers(len(files))]
        original = path.read_bytes()
        path.write_bytes(damage(original, rng))
        with suppress(DataError), warnings.catch_warnings(action="ignore"):
            dataset = load(name)
            assert 0 <= dataset.train.images.min() <= dataset.train.images.max() < 256
            assert len(dataset.train.images) == len(dataset.train.labels)
        path.write_bytes(original)
