"""A setting that the user changed is honoured or refused, and so is a change to their code."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import digits_jax
from digits_jax import load_config
from digits_jax.config.recipes import find_bundled_recipes
from digits_jax.config.source_code import source_fingerprint
from digits_jax.config.unused_fields import refuse_unused
from digits_jax.errors import ConfigError, RunFolderError
from digits_jax.main import main
from tests.conftest import nearest_neighbour


@pytest.mark.parametrize("recipe", find_bundled_recipes())
def test_no_recipe_sets_what_it_ignores(recipe):
    refuse_unused(load_config(recipe))


def test_k_set_in_python_is_used(small_source):
    config = load_config("mnist_knn", {"data.source": small_source})
    config.model.k = 15
    assert digits_jax.train(config).results["model"]["k"] == 15
    both = load_config("mnist_knn", {"model.k_search": (1, 2), "model.k": 2})
    assert both.model.k_search == (1, 2)


@pytest.mark.parametrize(
    ("recipe", "field", "value"),
    [
        ("mnist_dnn", "model.kernel_size", 3),
        ("mnist_dnn", "model.k", 5),
        ("mnist_dnn", "optimizer.muon_scale", 0.5),
        ("mnist_dnn", "model.batch_norm_momentum", 0.5),
        ("mnist_cnn", "model.pool_after", (2,)),
        ("mnist_knn", "train.epochs", 2.0),
        ("mnist_knn", "model.hog_cells", 4),
        ("mnist_knn", "data.test_fraction", 0.2),
        ("mnist_knn", "data.picture_size", (16,)),
        ("mnist_knn", "data.label", "digit"),
    ],
)
def test_a_field_with_no_effect_is_refused(recipe, field, value):
    config = load_config(recipe)
    section, name = field.split(".")
    config[section][name] = value
    with pytest.raises(ConfigError, match=f"config.{field} would have no effect, since"):
        digits_jax.train(config)
    assert not Path("runs").exists()


def test_a_sweep_refuses_a_field_that_no_trial_uses(small_source):
    config = load_config("mnist_dnn", {"data.source": small_source})
    with pytest.raises(ConfigError, match="kernel_size would have no effect"):
        digits_jax.sweep(config, {"model.kernel_size": [3, 5]})
    refuse_unused(
        *(load_config("mnist_dnn", {"model.name": n, "model.stride": 2}) for n in ("mlp", "cnn"))
    )


def test_a_recipes_own_fields_may_go_unused_under_another_model():
    refuse_unused(load_config("mnist_fast", {"model.name": "mlp", "optimizer.name": "sgd"}))


def test_a_saved_config_serves_as_a_recipe_whatever_it_holds(small_source):
    saved = load_config("mnist_knn", {"data.source": small_source, "train.epochs": 9}).to_dict()
    Path("config.json").write_text(json.dumps(saved))
    assert digits_jax.train(load_config("config.json")).results["accuracy"] > 0.7


def test_training_on_everything_keeps_a_validation_split_that_is_asked_for(digits):
    run = nearest_neighbour(digits, data__validation_fraction=0.1, data__train_on_everything=True)
    assert run.results["sizes"] == {"train": 900, "validation": 100}
    assert (run.results["accuracy"], run.results["calibrated"]) == (None, True)
    assert load_config("street", {"data.train_on_everything": True}).data.validation_fraction == 0


def test_a_validation_fraction_beside_a_validation_split_is_refused(digits):
    x, y = digits
    splits = {"train": (x[:99], y[:99]), "validation": (x[99:150], y[99:150])}
    with pytest.raises(ConfigError, match="validation split of its own"):
        nearest_neighbour(splits, data__validation_fraction=0.1)


@pytest.mark.parametrize(
    "words", ["predict a.png --model=street --model=handwriting", "sweep --config=a --config=b"]
)
def test_a_flag_given_twice_is_refused(words, capsys):
    assert main(words.split()) == 1
    assert "is given twice" in capsys.readouterr().err


LAYERS = """
from flax import nnx

def activation(x):
    return nnx.relu(x)
"""
NETWORK = """
from flax import nnx
import my_layers

class Net(nnx.Module):
    def __init__(self, config, image_shape, classes, *, rngs):
        self.hidden = nnx.Linear(784, 16, rngs=rngs)
        self.output = nnx.Linear(16, classes, rngs=rngs)

    def __call__(self, images):
        return self.output(my_layers.activation(self.hidden(images.reshape(len(images), -1))))
"""
RECIPE = """
from digits_jax import default_config, register_model
from my_network import Net

register_model("imported")(Net)

def get_config():
    config = default_config()
    config.model.name = "imported"
    return config
"""


def test_an_edit_to_an_imported_network(small_source, digits, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def config(layers, seed=0):
        """As a new process would load it."""
        for name, text in {"my_layers": layers, "my_network": NETWORK, "recipe": RECIPE}.items():
            Path(f"{name}.py").write_text(text)
            sys.modules.pop(name, None)
        return load_config("recipe.py", {"data.source": small_source, "seed": seed})

    expected = digits_jax.train(config(LAYERS), "first").predictor.predict(digits[0])

    harmless = LAYERS + "\ndef unused():\n    pass\n"
    assert digits_jax.train(config(harmless), "first").results["status"] == "finished"
    assert np.array_equal(digits_jax.load("first").predict(digits[0]), expected)

    edited = LAYERS.replace("relu", "gelu")
    with pytest.raises(RunFolderError, match="the code that the model uses was"):
        digits_jax.train(config(edited), "first")
    with pytest.raises(RunFolderError, match="code of the model 'imported' has changed"):
        digits_jax.evaluate("first", small_source)
    digits_jax.train(config(edited, seed=1), "second")
    assert len(digits_jax.compare(["first", "second"]).rankings[0].entries) == 2


def test_the_hash_of_a_network_follows_its_constants_and_no_other_variable():
    def fingerprint(**variables):
        """As in a notebook, whose variables are all global."""
        exec("def network(config):\n    return config.width * SCALE", variables)
        return source_fingerprint(variables["network"])

    assert fingerprint(SCALE=2, width=8) == fingerprint(SCALE=2, width=9) != fingerprint(SCALE=3)
