import logging
import os
import signal

import jax
import numpy as np
import pytest
from hypothesis import settings

import digits_jax
from digits_jax.config.fields import FIELDS
from digits_jax.data.datasets import mnist
from digits_jax.training.length import TrainingLength
from digits_jax.training.settings import Hyperparameters
from tests.lines import make_strings, tiny_config, write_folder

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("quick")

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_default_matmul_precision", "highest")  # No TF32 where there is a GPU.

# A report takes longer than most tests' training, so those that need one ask for it.
FIELDS["run.report"] = FIELDS["run.report"]._replace(default=False)
digits_jax.configure()  # Collecting the tests starts JAX, which fixes its devices.

# A shell makes a background job ignore Ctrl-C, which several tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)

USERS_DATA = os.environ.get("DIGITS_JAX_DATA")


@pytest.fixture(scope="session", autouse=True)
def _own_compile_cache(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    folder = str((base if worker_id == "master" else base.parent) / "compiled")  # Workers share it.
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_compilation_cache_dir", folder)
    # `configure` leaves a chosen cache alone, so the tests' own processes need its settings too.
    for name in ("jax_compilation_cache_max_size", "jax_persistent_cache_min_compile_time_secs"):
        os.environ[name.upper()] = str(jax.config.values[name])


@pytest.fixture(autouse=True)
def _own_folders_and_no_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DIGITS_JAX_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("DIGITS_JAX_SVHN_URL", "no-such-scheme://")


@pytest.fixture(autouse=True)
def _own_log_level():
    """A command sets the package's log level, which would hide later tests' messages."""
    logging.getLogger("digits_jax").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def digits():
    """1,000 MNIST images, (1000, 28, 28), and their labels."""
    images, labels, *_ = mnist.load_official()["test"]
    return images[:1000], labels[:1000]


@pytest.fixture(scope="session")
def small_source(digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "digits.npy"
    np.save(path, np.column_stack([digits[1], digits[0].reshape(1000, -1)]))
    return str(path)


@pytest.fixture
def quick(small_source):
    """Train a recipe briefly on the small source. `a__b=1` overrides `a.b`."""

    def train(recipe="mnist_dnn", workdir=None, **overrides):
        short = {"train.epochs": 2, "train.steps_per_epoch": 20, "train.batch_size": 50}
        short = {} if "knn" in recipe else short
        fields = {name.replace("__", "."): value for name, value in overrides.items()}
        config = digits_jax.load_config(recipe, {"data.source": small_source, **short, **fields})
        return digits_jax.train(config, workdir)

    return train


def hyperparameters(**changes):
    config = digits_jax.default_config()
    return Hyperparameters.of(config, TrainingLength.of(config, 1000))._replace(**changes)


@pytest.fixture(scope="session")
def handwriting():
    return digits_jax.load("handwriting")


def nearest_neighbour(data=None, workdir=None, **fields):
    """A 1-nearest-neighbour run, which is right on every image that it was trained on."""
    fields = {name.replace("__", "."): value for name, value in fields.items()}
    config = digits_jax.load_config("mnist_knn", {"model.k": 1, **fields})
    return digits_jax.train(config, workdir, data=data)


@pytest.fixture(scope="session")
def strings_source(tmp_path_factory):
    """A folder of 500 printed strings, with a labels.csv."""
    return write_folder(tmp_path_factory.mktemp("strings") / "pictures", *make_strings(500))


@pytest.fixture(scope="session")
def tiny_reader(strings_source, tmp_path_factory):
    """A finished run that reads most of what `tests.lines.draw` prints. Don't change its folder."""
    config = tiny_config(data__source=strings_source)
    return digits_jax.train(config, tmp_path_factory.mktemp("reader"))
