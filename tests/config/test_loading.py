"""Loading a user's config file: its argument, its own fields, and its description."""

import json
import sys
from pathlib import Path

import pytest

from digits_jax import load_config
from digits_jax.config.config_dict import flatten
from digits_jax.config.describe import describe_config
from digits_jax.config.fields import FIELDS
from digits_jax.config.registry import AUGMENTATIONS, LOSSES, MODELS, OPTIMIZERS
from digits_jax.errors import ConfigError
from digits_jax.main import main

WITH_ARGUMENT = """
from digits_jax import default_config

def get_config(label):
    config = default_config()
    config.data.label = label
    return config
"""
WITH_OWN_FIELDS = """
from pathlib import Path
from digits_jax import default_config, register_loss, register_optimizer

register_optimizer("any_fields")(lambda config, learning_rate: None)
register_loss("any_fields")(lambda config, logits, targets: None)

def get_config():
    config = default_config()
    config.optimizer.name = config.loss.name = "any_fields"
    with config.unlocked():
        config.model.width = 8
        config.model.activations = ("relu", "gelu")
        config.model.limit = None
        config.model.folder = Path("a")
        config.optimizer.nesterov = False
        config.loss["lambda"] = 0.5
        config.augment.mode = "edge"
    return config
"""


@pytest.mark.parametrize("argument", ["last", "", "a:b", "a//b/", "x" * 300])
def test_the_text_after_a_colon_goes_to_get_config(argument):
    path = Path("mine.py").resolve()  # On Windows, this starts with a drive letter and a colon.
    path.write_text(WITH_ARGUMENT)
    assert load_config(f"{path}:{argument}").data.label == argument


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no colon in a file's name.")
@pytest.mark.parametrize("name", ["12:30.py", r"C:\recipes\mine.py"])
def test_a_files_name_may_have_a_colon(name):
    Path(name).write_text(WITH_ARGUMENT.replace("(label)", '(label="first")'))
    assert load_config(name).data.label == "first"
    assert load_config(f"{name}:last").data.label == "last"


def test_an_argument_that_is_missing_or_not_wanted():
    Path("mine.py").write_text(WITH_ARGUMENT)
    with pytest.raises(ConfigError, match=r"mine\.py:ARGUMENT"):
        load_config("mine.py")
    Path("config.json").write_text("{}")
    with pytest.raises(ConfigError, match="takes no argument"):
        load_config("config.json:wide")


def test_one_item_of_a_list_from_python():
    overrides = {"model.filters[0]": 8, "model.filters[1]": "16"}
    assert load_config("mnist_fast", overrides).model.filters == (8, 16)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("model.width", "4", 4),
        ("model.activations", "('tanh',)", ("tanh",)),
        ("model.activations", "", ()),
        ("model.activations[1]", "tanh", ("relu", "tanh")),
        ("model.limit", "3", 3),
        ("model.folder", "b", Path("b")),
        ("optimizer.nesterov", "true", True),
        ("loss.lambda", "2", 2.0),
        ("augment.mode", "1", "1"),
    ],
)
def test_a_users_own_field_is_parsed_by_its_type(key, text, value):
    Path("mine.py").write_text(WITH_OWN_FIELDS)
    fields = flatten(load_config("mine.py", {key: text}))
    assert repr(fields[key.partition("[")[0]]) == repr(value)


def test_a_users_whole_number_says_how_to_allow_fractions():
    Path("mine.py").write_text(WITH_OWN_FIELDS)
    with pytest.raises(ConfigError, match=r"write 8\.0 where your config file adds the field"):
        load_config("mine.py", {"model.width": "0.5"})


def test_a_users_own_fields_on_the_command_line(capsys):
    Path("mine.py").write_text(WITH_OWN_FIELDS)
    words = ["config", "--config=mine.py", "--config.optimizer.nesterov"]
    assert main([*words, "--config.loss.lambda", "-1"]) == 0
    out = capsys.readouterr().out
    assert "optimizer.nesterov = True" in out
    assert "loss.lambda = -1.0" in out
    for needs_a_value in ("--config.augment.mode", "--noconfig.model.width"):
        assert main([*words, needs_a_value]) == 1
        assert "takes a value like" in capsys.readouterr().err


@pytest.mark.parametrize("registry", [MODELS, OPTIMIZERS, LOSSES, AUGMENTATIONS])
def test_a_registered_name_is_among_the_allowed_values(registry, monkeypatch):
    monkeypatch.setitem(registry.registered, "my_own", print)
    field = "augment.name" if registry is AUGMENTATIONS else f"{registry.kind}.name"
    description = describe_config(load_config("mnist_dnn", {field: "my_own"}))[field]
    assert description.value == "my_own"
    assert ", ".join(registry.names) in description.allowed


def test_a_description_is_plain_data():
    assert list(json.loads(json.dumps(describe_config()))) == list(FIELDS)
    for field in FIELDS.values():
        assert field.help[0].isupper()
        assert field.help.endswith(".")
