import gzip
import hashlib
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from digits_jax import load_config
from digits_jax.data import mnist
from digits_jax.data.dataset import Split
from digits_jax.data.sources import load_dataset
from digits_jax.data.splits import split_off
from digits_jax.errors import DataError

HEADER = "label,pixel0,pixel1,pixel2,pixel3\n"


def load(source):
    return load_dataset(load_config("svhn_knn", {"data.source": str(source)}).data)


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


def test_mnist():
    dataset = load("mnist")
    assert (dataset.train.images.shape, len(dataset.test)) == ((60_000, 28, 28, 1), 10_000)
    assert dataset.train.images.dtype == np.uint8
    assert list(dataset.train.labels[:5]) == [5, 0, 4, 1, 9]


def test_mnist_42k_has_no_image_in_both_splits():
    dataset = load("mnist_42k")
    train, test = ({image.tobytes() for image in s.images} for s in (dataset.train, dataset.test))
    assert (len(train), len(test), len(train & test)) == (29_400, 12_600, 0)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("label", "Label").replace("\n", "\n\n"),
        lambda text: re.sub(r"(?<=,)(\d+)", r"\1.0", text),
        lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.splitlines()),
    ],
    ids=["clean", "windows", "spaced", "floats", "reversed"],
)
def test_kaggles_csv_equals_its_npy(small_source, save):
    rows = [["label", *(f"pixel{i}" for i in range(784))], *np.load(small_source)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    Path("train.csv").write_bytes(save(text).encode())
    from_csv, from_npy = load("train.csv"), load(small_source)
    assert (len(from_csv.train), len(from_csv.test)) == (700, 300)
    for name, split in from_csv.splits.items():
        assert split.fingerprint() == from_npy.splits[name].fingerprint()


@pytest.mark.parametrize("scale", [1, 255])
def test_the_write_ups_hdf5_is_read_without_x_val(digits, scale):
    images, labels = (digits[0] / scale).astype(np.float32), digits[1]
    with h5py.File("data.h5", "w") as file:
        for name, rows in {
            "train": slice(600),
            "test": slice(600, None),
            "val": slice(None),
        }.items():
            file[f"X_{name}"], file[f"y_{name}"] = images[rows], labels[rows]
    dataset = load("data.h5")
    assert dataset.validation is None
    assert_allclose(dataset.test.images[..., 0], digits[0][600:], atol=1e-4)
    assert_array_equal(dataset.train.labels, labels[:600])


def test_hdf5_with_a_group_a_split(digits):
    with h5py.File("usps.h5", "w") as file:
        for name, rows in {"train": slice(600), "test": slice(600, None)}.items():
            file[f"{name}/data"] = digits[0][rows].reshape(-1, 784) / np.float32(255)
            file[f"{name}/target"] = digits[1][rows]
    dataset = load("usps.h5")
    assert_allclose(dataset.train.images[..., 0], digits[0][:600], atol=1e-4)
    assert_array_equal(dataset.test.labels, digits[1][600:])


def test_predictions_are_the_files_own_labels(quick, digits):
    np.save("odd.npy", np.column_stack([digits[1] * 3 + 5, digits[0].reshape(1000, -1)]))
    predictor = quick(data__source="odd.npy").predictor
    assert np.mean(predictor.predict(digits[0]) == digits[1] * 3 + 5) > 0.7


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "Empty"),
        ("a.csv", HEADER, "holds no images"),
        ("a.csv", "<html>Sign in</html>\n", "column called 'label'"),
        ("a.csv", "1,0,0,0,0\n2,0,0,0,0\n", "column called 'label'"),
        ("a.csv", HEADER + "1,0,0,0,0\n2,0,0\n", "Expected 5 columns"),
        ("a.csv", HEADER + "1,0,0,0,0\n2,0,,0,0\n", "image 2 has a pixel of nan"),
        ("a.csv", HEADER + "1,0,0,0,0\n2,0,300,0,0\n", "image 2 has a pixel of 300"),
        ("a.csv", HEADER + "1,0,0,0,0\n,0,0,0,0\n", "label of image 2 is nan"),
        ("a.csv", HEADER + "1,0,0,0,0\n2,0,x,0,0\n", "'pixel1' holds something other"),
        ("a.csv", HEADER + "1,0,0,0,0\n1,0,0,0,0\n", "different labels is 1"),
        ("a.csv", "label,a,b\n1,0,0\n2,0,0\n", "2 pixels don't make a square"),
        ("a.h5", "<html>", "signature"),
        ("a.npy", "<html>Sign in</html>", "magic string"),
        ("a.xlsx", "", "must end in one of"),
    ],
)
def test_bad_files_are_named_with_the_cause(name, content, cause):
    Path(name).write_text(content)
    with pytest.raises(DataError, match=f"(?s){name}.*{cause}"):
        load(name)


def test_a_pickle_is_never_loaded():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("a.npy", np.array([[Trap()]]), allow_pickle=True)
    with pytest.raises(DataError, match="Python objects"):
        load("a.npy")
    assert not Path("unpickled").exists()


def test_a_file_that_claims_a_terabyte_is_refused():
    with h5py.File("a.h5", "w") as file:
        for key in ("X_train", "y_train", "X_test", "y_test"):
            file.create_dataset(key, (2**30, 32, 32), np.uint8, chunks=True)
    with pytest.raises(DataError, match="past the limit"):
        load("a.h5")


@given(st.lists(st.integers(0, 4), min_size=20, max_size=200), st.floats(0.1, 0.9), st.booleans())
def test_a_split_parts_the_rows_in_the_asked_proportion(labels, fraction, stratify):
    labels = np.array(labels)
    kept, held = split_off(Split(np.arange(len(labels)), labels), fraction, stratify=stratify)
    assert sorted([*kept.images, *held.images]) == list(range(len(labels)))
    assert len(held) == round(fraction * len(labels))
    if stratify:
        share = np.bincount(labels, minlength=5) * len(held) / len(labels)
        assert_allclose(np.bincount(held.labels, minlength=5), share, atol=1.01)
