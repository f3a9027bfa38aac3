"""Flax's own layers once `tune` has switched them to our operations, and users' networks."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import digits_jax
from digits_jax.config.registry import MODELS
from digits_jax.errors import ConfigError
from digits_jax.models.layers import tune

OWN_NETWORK = """
from flax import nnx
from digits_jax import default_config, register_model

@register_model("mine")
class Mine(nnx.Module):
    def __init__(self, config, image_shape, classes, *, rngs):
        self.conv = nnx.Conv(image_shape[-1], config.width, (4, 4), 4, rngs=rngs)
        self.norm = nnx.BatchNorm(config.width, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.out = nnx.Linear(49 * config.width, classes, rngs=rngs)

    def __call__(self, x):
        return self.out(self.dropout(nnx.relu(self.norm(self.conv(x)))).reshape(len(x), -1))

def get_config():
    config = default_config()
    config.model.name = "mine"
    config.optimizer.learning_rate = 0.01
    with config.unlocked():
        config.model.width = 4
    return config
"""


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strides": 2, "padding": "VALID"},
        {"padding": 2, "kernel_dilation": 2},
        {"padding": "CIRCULAR"},
        {"feature_group_count": 2},
        {"feature_group_count": 4, "strides": 2},
    ],
    ids=str,
)
def test_a_stock_convolution_is_tuned_and_unchanged(options):
    images = np.random.default_rng(0).normal(size=(3, 9, 8, 4)).astype(np.float32)
    stock = nnx.Conv(4, 8, (3, 3), rngs=nnx.Rngs(0), **options)
    tuned = nnx.clone(stock)
    tune(tuned)
    gradient = jax.jit(jax.value_and_grad(lambda layer, x: (layer(x) ** 2).mean(), (0, 1)))

    got = jax.tree.leaves(gradient(tuned, images))
    expected = jax.tree.leaves(gradient(stock, images))
    for ours, theirs in zip(got, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)

    # Every convolution in the program must have its axes in the order that is fast on a CPU.
    text = gradient.trace(tuned, images).lower(lowering_platforms=("cpu",)).as_text()
    assert set(re.findall(r"dim_numbers = (.*?), window", text)) == {
        "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]"
    }


def test_a_users_own_network_trains_saves_and_loads(quick, digits, monkeypatch):
    Path("mine.py").write_text(OWN_NETWORK)
    run = quick("mine.py", model__width=8)
    assert run.results["accuracy"] > 0.7
    assert run.predictor.module.body.conv.conv_general_dilated is not jax.lax.conv_general_dilated

    monkeypatch.delitem(MODELS.registered, "mine")
    with pytest.raises(ConfigError, match="load the config file that registers it"):
        digits_jax.load(run.workdir)
    digits_jax.load_config("mine.py")
    assert_array_equal(
        digits_jax.load(run.workdir).predict_proba(digits[0]),
        run.predictor.predict_proba(digits[0]),
    )


def test_built_in_names_cannot_be_taken():
    with pytest.raises(ConfigError, match="built-in"):
        digits_jax.register_model("cnn")
