"""With JAX's 64-bit types switched on, every result is the same as without them."""

import signal
from contextlib import contextmanager
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import digits_jax
from tests.inference.test_export import check
from tests.processes import finish, flags, log, model_bytes, start

pytestmark = pytest.mark.skipif(
    jax.default_backend() != "cpu", reason="only a CPU repeats its bits"
)

STOCK_NETWORK = """
import jax.numpy as jnp
from flax import nnx

from digits_jax import default_config, register_model


@register_model("stock")
class Stock(nnx.Module):
    def __init__(self, config, image_shape, classes, *, rngs):
        self.conv = nnx.Conv(1, 8, (3, 3), 2, rngs=rngs)
        self.norm = nnx.BatchNorm(8, momentum=0.5, rngs=rngs)
        self.layer_norm = nnx.LayerNorm(14 * 14 * 8, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.output = nnx.Linear(14 * 14 * 8, classes, rngs=rngs)
        self.gain = nnx.Param(jnp.ones((1, classes)))  # This names no dtype.

    def __call__(self, images):
        x = nnx.gelu(self.norm(self.conv(images))).reshape(len(images), -1)
        x = self.output(self.dropout(self.layer_norm(x)))
        return self.gain[...] * x + jnp.zeros((1, 1))  # Nor does this.


def get_config():
    config = default_config()
    config.model.name = "stock"
    return config
"""
SHORT = {"train.epochs": 2, "train.steps_per_epoch": 20, "train.batch_size": 50}
AUGMENTED = {"augment.rotation": 10, "augment.shift": 0.05, "preprocess.test_shift": 1}


@contextmanager
def x64():
    """As `JAX_ENABLE_X64=1` does, this reaches every thread."""
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", before)


def interrupt(task, done, total):
    assert jnp.zeros(1).dtype == np.float64  # The user's own code keeps its 64 bits.
    if task == "training":
        signal.raise_signal(signal.SIGINT)


def test_a_run_learns_in_float32(quick, digits):
    with x64():
        run = quick()
        assert run.predictor.predict_proba(digits[0][:3]).dtype == np.float32
    assert run.results["accuracy"] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "fields"),
    [
        ("mnist_dnn", SHORT),
        ("svhn_bn", SHORT | {"model.dropout": 0.2}),
        ("mnist_cnn", SHORT),
        ("mnist_fast", SHORT | AUGMENTED),
        ("stock.py", SHORT),
        ("mnist_knn", {}),
        ("mnist_knn_hog", {}),
    ],
)
def test_training_resuming_and_predicting(recipe, fields, small_source, digits):
    Path("stock.py").write_text(STOCK_NETWORK)
    config = digits_jax.load_config(recipe, {"data.source": small_source, **fields})
    with x64():
        if config.model.name != "knn":
            with pytest.raises(KeyboardInterrupt):
                digits_jax.train(config, "wide", interrupt)
        digits_jax.train(config, "wide")
        probabilities = digits_jax.load("wide").predict_proba(digits[0])
    usual = digits_jax.train(config, "usual")
    assert model_bytes("wide") == model_bytes("usual")
    assert log("wide") == log("usual")
    assert_array_equal(probabilities, usual.predictor.predict_proba(digits[0]), strict=True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # jax2onnx's own.
@pytest.mark.parametrize("recipe", ["mnist_fast", "stock.py"])
def test_export(recipe, quick, digits):
    Path("stock.py").write_text(STOCK_NETWORK)
    run = quick(recipe, preprocess__test_shift=1, data__validation_fraction=0.1)
    with x64():
        check(run.workdir, digits[0][..., None])
    (logits,) = onnx.load("model.onnx").graph.output
    assert logits.type.tensor_type.elem_type == onnx.TensorProto.FLOAT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "fields"), [("mnist_fast", SHORT | AUGMENTED), ("mnist_knn_hog", {})]
)
def test_the_command_on_several_devices(recipe, fields, small_source, monkeypatch):
    words = flags(recipe, {"data.source": small_source, "run.report": False, **fields})
    for value in "01":
        monkeypatch.setenv("JAX_ENABLE_X64", value)
        assert "Warning" not in finish(start(*words, f"--workdir={value}", devices=2))
    assert model_bytes("0") == model_bytes("1")
    assert log("0") == log("1")
