"""The `prediction` suite: the speed of the trained models that come with the package.

Its record has two sections. In "batch", each model classifies a whole test split, in digits_jax and
in other libraries. In "photo", the whole `digits-jax predict` command reads one large photo.
"""

import numpy as np
from PIL import Image

import digits_jax
from benchmarks.baselines import catalogue
from benchmarks.harness.jobs import Job
from benchmarks.harness.session import Session
from digits_jax.data.datasets import mnist

# Each model, and the data set whose test split it classifies.
_TEST_SOURCES = {"handwriting": "mnist", "street": "svhn"}
_BASELINES = (
    catalogue.OURS,
    catalogue.PYTORCH_PREDICTION,
    catalogue.ONNX_RUNTIME,
    catalogue.ONNX_OUR_EXPORT,
)
_QUICK_IMAGES = 1000
_PHOTO_ROUNDS = 10
_QUICK_PHOTO_ROUNDS = 2


def measure(session: Session) -> None:
    """Measure both sections.

    Args:
        session: Takes and saves the measurements.
    """
    for model_name, source in _TEST_SOURCES.items():
        _measure_batch(session, model_name, source)
    _measure_photo(session)


def _measure_batch(session: Session, model_name: str, source: str) -> None:
    """Time one model on one test split, in every library."""
    dataset = session.load_dataset(digits_jax.load_config(model_name, {"data.source": source}))
    if dataset is None:
        return
    test = dataset.splits["test"][: _QUICK_IMAGES if session.quick else None]
    test_file = session.scratch / "test.npz"
    np.savez(test_file, images=test.images, labels=test.labels)
    model_folder = digits_jax.load(model_name).folder
    arguments = {"model_folder": str(model_folder), "test_file": str(test_file)}
    jobs = [Job(baseline, "predict", arguments) for baseline in _BASELINES]
    session.measure_in_turns("batch", f"{model_name} on {source}", jobs, images=len(test))


def _measure_photo(session: Session) -> None:
    """Time the `predict` command, and beside it the import of Flax, which it can't avoid."""
    photo_file = session.scratch / "photo.jpg"
    _make_photo().save(photo_file, quality=92)
    commands = {
        "import": ["-c", "import flax.nnx"],
        "predict": ["-m", "digits_jax.main", "predict", str(photo_file)],
    }
    cache = session.new_compile_cache()
    for round_number in range(_QUICK_PHOTO_ROUNDS if session.quick else _PHOTO_ROUNDS):
        for name, arguments in commands.items():
            job = Job(catalogue.PYTHON_COMMANDS, "run_commands", {"commands": [arguments]})
            session.measure("photo", name, job, cache, round=round_number)


def _make_photo() -> Image.Image:
    """Draw one digit on 4,000 x 3,000 pixels of noisy, unevenly lit paper."""
    digit = Image.fromarray(mnist.load_official()["test"].images[0])
    enlarged = np.asarray(digit.resize((1000, 1000), Image.Resampling.BICUBIC))
    page = np.pad(enlarged, ((800, 1200), (2000, 1000)))
    is_ink = page > 180
    lighting = np.linspace(170, 220, page.shape[1])  # The paper is brighter towards the right.
    grey = lighting * np.where(is_ink, 0.3, 1)
    grey += np.random.default_rng(0).normal(0, 3, grey.shape)
    return Image.fromarray(grey.astype(np.uint8)).convert("RGB")
