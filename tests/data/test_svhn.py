"""Reading and downloading SVHN, with small stand-in files and a web server on this machine."""

import gc
import io
import os
import socket
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from digits_jax import load_config
from digits_jax.data.datasets import svhn
from digits_jax.data.loading import load_dataset
from digits_jax.errors import DataError
from tests.data.svhn_server import serve

FOLDER = Path("data/svhn")
IMAGES = np.random.default_rng(0).integers(0, 256, (230, 32, 32, 3), np.uint8)
DIGITS = np.array([*range(10)] * 20 + [1] * 30)


def make_mat_file(rows):
    """Make the content of a file like SVHN's: images along the last axis, and 10 for a zero."""
    buffer = io.BytesIO()
    labels = np.where(DIGITS == 0, 10, DIGITS).astype(np.uint8)
    savemat(buffer, {"X": np.moveaxis(IMAGES[rows], 0, -1), "y": labels[rows, None]})
    return buffer.getvalue()


CONTENTS = {
    "train_32x32.mat": make_mat_file(slice(150)),
    "test_32x32.mat": make_mat_file(slice(150, None)),
}


def load(source, progress=lambda *_: None):
    """Load a named data set, as a run would."""
    return load_dataset(load_config("svhn_knn", {"data.source": source}).data, progress)


@pytest.fixture
def _own_files():
    """Put the files in the data folder, as a user who has them already would."""
    FOLDER.mkdir(parents=True)
    for name, content in CONTENTS.items():
        (FOLDER / name).write_bytes(content)


@pytest.fixture
def server(monkeypatch):
    """A web server that SVHN is downloaded from."""
    with serve(CONTENTS, monkeypatch) as server:
        monkeypatch.setattr(svhn, "FILES", server.files)
        yield server


@pytest.mark.usefixtures("_own_files")
def test_the_users_own_files_are_read_as_they_are():
    dataset = load("svhn")
    assert dataset.class_names == tuple("0123456789")
    assert_array_equal(dataset.train.images, IMAGES[:150])
    assert_array_equal(dataset.test.labels, DIGITS[150:])


@pytest.mark.usefixtures("_own_files")
def test_extra_joins_the_training_split():
    (FOLDER / "extra_32x32.mat").write_bytes(make_mat_file(slice(30)))
    dataset = load("svhn_extra")
    assert_array_equal(dataset.train.images, IMAGES[np.r_[:150, :30]])
    assert_array_equal(dataset.train.labels, DIGITS[np.r_[:150, :30]])
    assert len(dataset.test) == 80


@pytest.mark.usefixtures("_own_files")
def test_the_grey_subset_is_balanced_and_split_70_30():
    dataset, grey = load("svhn_grey"), IMAGES @ [0.2989, 0.5870, 0.1140]
    assert (len(dataset.train), len(dataset.test)) == (140, 60)
    images = np.concatenate([dataset.train.images, dataset.test.images])[..., 0]
    labels = np.concatenate([dataset.train.labels, dataset.test.labels])
    origins = [abs(grey - image).sum((1, 2)).argmin() for image in images]
    assert len(set(origins)) == 200
    assert_allclose(images, grey[origins], rtol=1e-6)
    assert_array_equal(labels, DIGITS[origins])
    assert_array_equal(np.bincount(labels), 20)


@pytest.mark.usefixtures("_own_files")
def test_a_damaged_file_of_the_users_is_named_and_left_alone():
    (FOLDER / "test_32x32.mat").write_bytes(CONTENTS["test_32x32.mat"][:9000])
    with pytest.raises(DataError, match=r"Can't read .*test_32x32\.mat"):
        load("svhn")
    assert (FOLDER / "test_32x32.mat").stat().st_size == 9000


@pytest.mark.parametrize("chunked", [False, True])
def test_a_download_shows_progress_and_happens_once(server, chunked):
    seen = {}
    server.chunked = chunked
    for _ in range(2):
        dataset = load("svhn", lambda task, done, total: seen.update({task: done / total}))
    assert_array_equal(dataset.test.images, IMAGES[150:])
    assert seen == dict.fromkeys(CONTENTS, 1)
    assert server.requests == 2


def test_progress_counts_the_bytes_that_arrived(server):
    seen = []
    server.chunked = True
    load("svhn", lambda task, done, total: seen.append(done))
    assert seen[:3] == [4096, 8192, 12288]


def test_an_endless_download_in_chunks_is_stopped(server):
    server.fault = "endless"
    server.chunked = True
    with pytest.raises(DataError, match="far more"):
        load("svhn")
    gc.collect()  # A connection that was left open would give a warning here.
    assert list(FOLDER.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions.")
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o007, 0o660)])
def test_a_download_follows_the_umask(server, umask, mode):
    before = os.umask(umask)
    try:
        load("svhn")
    finally:
        os.umask(before)
    assert [stat.S_IMODE(path.stat().st_mode) for path in FOLDER.iterdir()] == [mode, mode]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", "cut off"), ("corrupt", "checksum"), ("absent", "404"), ("endless", "far more")],
)
def test_a_bad_download_is_never_kept(server, fault, cause):
    server.fault = fault
    with pytest.raises(DataError, match=cause):
        load("svhn")
    assert list(FOLDER.iterdir()) == []


def test_with_no_network_it_says_what_to_do(monkeypatch):
    # This socket holds a port but doesn't listen on it, so connections are refused.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DIGITS_JAX_SVHN_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(DataError) as raised:
            load("svhn_grey")
    for part in ("could not be reached", *CONTENTS, str(FOLDER), "--config.data.source=mnist"):
        assert part in str(raised.value)
