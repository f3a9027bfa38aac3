import gzip
import io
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
from tests.data import forms
from tests.data.forms import FORMS, load

HEADER = "label,pixel0,pixel1,pixel2,pixel3\n1,0,0,0,9\n"
ONE_OF_EACH = [
    "kaggle.csv",
    "packed.csv.gz",
    "table.npy",
    "flat.npz",
    "halves.h5",
    "svhn_order.mat",
    "rows.mat",
    "t10k-images.idx3-ubyte",
    "train-images-idx3-ubyte.gz",
    "hugging_face.parquet",
]
X, Y = np.arange(64.0).reshape(4, 4, 4), np.arange(4)


def refused(name, cause):
    with pytest.raises(DataError, match=f"{name}.*{cause}") as raised:
        load(name)
    assert len(str(raised.value)) < 600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER.partition("\n")[0], "holds no images"),
        (HEADER + "\n2,0,0\n", "row 4: Expected 5 columns, got 3"),
        ("1,0\n" + "2,0,0,0,0\n" * 3, "row 2: Expected 2 columns, got 5"),
        (HEADER + "2,0,,0,0\n", "row 2 of the images has a pixel of nan"),
        (HEADER + "2,0,NaN,0,0\n", "row 2 of the images has a pixel of nan"),
        (HEADER + "2,0,300,0,0\n", "row 2 of the images has a pixel of 300"),
        (HEADER + "2,0,x,0,0\n", "column 3, row 3.*'x'"),
        (HEADER + "2,x,0,0,0\n", "row 2 of the images has 'x' for a pixel, in column 'pixel0'"),
        (HEADER + ",0,0,0,0\n", "label in row 2 is missing"),
        (HEADER + "0.5,0,0,0,0\n", "label in row 2 is 0.5"),
        (HEADER + "1,0,0,0,0\n", "every training label is 1, a single class"),
        ("label,a,b\n1,0,0\n2,0,0\n", "2 pixels don't make a square.*image_shape"),
        ("p1,p2,p3,p4\n0,0,0,9\n", "has no labels"),
        ("0,0,0,9\n0,0,9,9\n", "has no labels"),
        ("ImageId,Label\n1,0\n2,0\n", "no columns of pixels"),
        (HEADER.encode("utf-16"), "not UTF-8"),
    ],
)
def test_tables(content, cause):
    forms.write("a.csv", content)
    refused("a.csv", cause)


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
@pytest.mark.parametrize(("name", "save"), [("a.h5", forms.hdf5), ("a.npz", np.savez)])
def test_arrays(arrays, cause, name, save):
    save(name, **arrays)
    refused(name, cause)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_truncated_empty_and_html(name, digits):
    FORMS[name](name, digits[0][:20], digits[1][:20])
    content = Path(name).read_bytes()
    page = b"\n<!DOCTYPE html><p>Sign in"
    for damaged, cause in ((content[: len(content) * 3 // 5], ""), (b"", "empty"), (page, "HTML")):
        forms.write(name, damaged)
        refused(name, cause)


@pytest.mark.parametrize("place", [145, 184, 185])
def test_mat_headers_that_crash_scipy(place):
    savemat("a.mat", {"X": X, "y": Y})
    content = bytearray(Path("a.mat").read_bytes())
    content[place] = 0x2F  # It marks X as complex, or as of a type that doesn't exist.
    forms.write("a.mat", content)
    refused("a.mat", "key X: it is damaged")


def test_a_pickle_is_never_loaded():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("a.npy", np.array([[Trap()]]), allow_pickle=True)
    np.savez("a.npz", x=np.array([[Trap()]]), y=Y)
    forms.write("mnist.pkl.gz", gzip.compress(b"."))
    refused("a.npy", "Python objects")
    refused("a.npz", "key x: it holds pickled")
    refused("mnist.pkl.gz", "Pickles are never read")
    assert not Path("unpickled").exists()


def test_headers_that_claim_a_terabyte():
    shape = (2**30, 32, 32)
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", shape, np.uint8, chunks=True)
    forms.write("a-idx3-ubyte", struct.pack(">4I", 0x803, *shape))
    header = {"descr": "u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(claim := io.BytesIO(), header)
    forms.write("a.npy", claim.getvalue())
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("a.npy", "x.npy")
    savemat("a.mat", {"X": np.zeros((7, 32, 32), np.uint8)})
    forms.write(
        "a.mat",
        Path("a.mat").read_bytes().replace(*(struct.pack("<3i", n, 32, 32) for n in (7, 2**30))),
    )
    for name in ("a.h5", "a-idx3-ubyte", "a.npy", "a.npz", "a.mat"):
        refused(name, "1,024 GiB, past the limit")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("images/1.png", "<html>", "1.png: it is none of PNG"),
        ("images/1.png", forms.png(X[0].astype(np.uint8))[:45], "1.png: .*truncated"),
        ("images/9.heic", "", "no row for images/9.heic"),
        ("labels.csv", "file,label\n0.png,1\n1.png,\n", "row 3 has no label"),
        ("labels.csv", "file,label\n0.png,1\n../x.png,2\n", "row 3 names '../x.png'"),
        ("labels.csv", "file,label\n0.png,1\n0.png,2\n", "row 3 gives '0.png' a second label"),
    ],
    ids=range(6),
)
def test_folders(name, content, cause):
    forms.listed_pictures("all", X.astype(np.uint8), Y)
    forms.write(f"all/{name}", content)
    refused("all", cause)


def test_a_picture_outside_the_class_folders():
    forms.class_folders("all", X.astype(np.uint8), Y)
    forms.write("all/loose.png", "")
    refused("all", "loose.png has no label")


@pytest.mark.parametrize("name", [*ONE_OF_EACH, "no_header.csv", "listed"])
def test_a_fuzzed_file_gives_a_data_set_or_a_data_error(name, digits):
    FORMS[name](name, digits[0][:12, ::9, ::9].copy(), digits[1][:12])
    assert len(load(name, test_fraction=0).train) == 12
    files = {path: path.read_bytes() for path in sorted(Path().rglob("*"))[-3:] if path.is_file()}
    rng = np.random.default_rng(0)
    for _ in range(150):
        path = list(files)[rng.integers(len(files))]
        damaged = bytearray(files[path])
        for place in rng.integers(len(damaged), size=rng.integers(1, 4)):
            damaged[place : place + rng.choice([0, 1, 1, 1, 9])] = rng.bytes(1)
        path.write_bytes(damaged)
        with suppress(DataError), warnings.catch_warnings(action="ignore"):
            dataset = load(name)
            assert 0 <= dataset.train.images.min() <= dataset.train.images.max() < 256
            assert len(dataset.train.images) == len(dataset.train.labels)
        path.write_bytes(files[path])
