"""Each way to write a recipe or an override on the command line."""

import json
import shlex
from pathlib import Path

import pytest
from absl import flags as absl_flags

from digits_jax import load_config
from digits_jax.cli.arguments import parse_command_line
from digits_jax.cli.commands import COMMANDS
from digits_jax.config.config_dict import find_changed_fields, flatten
from digits_jax.main import main


def config_from(line):
    """Load the config that a command line asks for."""
    _, flags, overrides = parse_command_line(shlex.split(line))
    return load_config(flags.config, overrides)


@pytest.mark.parametrize(
    ("flags", "field", "value"),
    [
        ("--config.preprocess.standardise", "preprocess.standardise", True),
        ("--config.preprocess.standardise --workdir a", "preprocess.standardise", True),
        ("--noconfig.model.batch_norm", "model.batch_norm", False),
        ("--config.model.batch_norm false", "model.batch_norm", False),
        ("--config.model.batch_norm=0", "model.batch_norm", False),
        ("--config.model.batch_norm=0 --config.model.batch_norm", "model.batch_norm", True),
        ("--config.model.batch_norm --config.model.batch_norm=0", "model.batch_norm", False),
        ("--config.train.epochs 3", "train.epochs", 3.0),
        ("--config.seed=1 --config.seed 2", "seed", 2),
        ("--config.model.batch_norm_shift -0.5", "model.batch_norm_shift", -0.5),
        ("--config.preprocess.pixel_range -1,1", "preprocess.pixel_range", (-1, 1)),
        ("--config.preprocess.pixel_range[0] -1", "preprocess.pixel_range", (-1, 1.0)),
        ("--config.model.filters=512,128", "model.filters", (512, 128)),
        ("--config.model.filters=[64]", "model.filters", (64,)),
        ("--config.model.filters=(1,2)", "model.filters", (1, 2)),
        ("--config.model.filters '1 2'", "model.filters", (1, 2)),
        ("--config.model.hidden_sizes=", "model.hidden_sizes", ()),
        ("--config.model.hidden_sizes ''", "model.hidden_sizes", ()),
        ("--config.model.hidden_sizes=()", "model.hidden_sizes", ()),
        ("--config.model.filters[0]=8", "model.filters", (8, 32)),
        ("--config.model.filters[-1]=8", "model.filters", (32, 8)),
        ("--config.model.filters=1,2,3 --config.model.filters[2]=8", "model.filters", (1, 2, 8)),
        ("--config.data.source 'a=b c.csv'", "data.source", "a=b c.csv"),
        ("--config.data.label=1", "data.label", "1"),
    ],
)
def test_an_override_before_or_after_the_recipe(flags, field, value):
    for line in (f"train --config=mnist_fast {flags}", f"{flags} --config mnist_fast"):
        assert repr(flatten(config_from(line))[field]) == repr(value)


def test_overrides_count_as_the_users_changes():
    config = config_from("--config=mnist_knn --config.model.k=5 --config.model.filters[0]=8")
    assert config.model.k_search == ()
    assert find_changed_fields(config) == ["model.filters", "model.k"]


@pytest.mark.parametrize(
    ("line", "overrides", "inputs"),
    [
        ("--config.data.stratify a.png", {"data.stratify": True}, ["a.png"]),
        ("--config.data.stratify false a.png", {"data.stratify": "false"}, ["a.png"]),
        ("--noconfig.data.stratify 1", {"data.stratify": False}, ["1"]),
        ("a.csv --config.data.label last b.csv", {"data.label": "last"}, ["a.csv", "b.csv"]),
    ],
)
def test_files_beside_overrides(line, overrides, inputs):
    _, flags, found = parse_command_line(["predict", *line.split()])
    assert (found, flags.inputs) == (overrides, inputs)


def test_a_run_from_nested_flagfiles_records_a_command_that_needs_none(small_source):
    Path("inner.txt").write_text(f"--config=mnist_knn\n--config.data.source={small_source}\n")
    Path("outer.txt").write_text(
        "# A comment.\n\n--flagfile=inner.txt\n--noconfig.data.stratify\n--config.seed=1\n"
    )
    words = ["--flagfile", "outer.txt", "--config.seed=2", "--config.model.k_search[0]=11"]
    assert main([*words, "--workdir=first"]) == 0

    Path("inner.txt").unlink()
    Path("outer.txt").unlink()
    command = json.loads(Path("first/results.json").read_text())["command"]
    repeated = config_from(command.removeprefix("digits-jax"))
    assert flatten(repeated) == flatten(load_config("first/config.json"))
    assert (repeated.seed, repeated.data.stratify, repeated.model.k_search[0]) == (2, False, 11)


def test_a_flagfile_may_start_with_any_flag_of_train():
    Path("flags.txt").write_text("--profile\n--config=mnist_knn\n")
    assert config_from("--flagfile=flags.txt").model.name == "knn"


def test_a_flagfile_that_is_not_text(capsys):
    Path("flags.txt").write_bytes(b"\x81\xff")
    assert main(["--flagfile=flags.txt"]) == 1
    assert "Can't read the flagfile" in capsys.readouterr().err


def test_absls_global_flags_are_left_alone():
    was_parsed = absl_flags.FLAGS.is_parsed()
    config_from("--config=mnist_knn --config.seed=1")
    assert not [name for name in absl_flags.FLAGS if name.startswith("config")]
    assert absl_flags.FLAGS.is_parsed() == was_parsed


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: digits-jax {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [("", "required"), ("trian", "invalid choice"), ("demo --config.seed=1", "no config fields")],
)
def test_a_wrong_command_shows_the_usage(line, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("first_line", ["--config.seed=7", "# A comment", "", "--flagfile=b.txt"])
def test_a_flagfile_that_windows_saved(first_line, capsys):
    lines = f"{first_line}\r\n--config=mnist_dnn\r\n--config.train.epochs=3\r\n"
    Path("a.txt").write_bytes(lines.encode("utf-8-sig"))
    Path("b.txt").write_bytes("--config.seed=7\r\n".encode("utf-8-sig"))
    assert main(["config", "--flagfile=a.txt"]) == 0
    out = capsys.readouterr().out
    assert "train.epochs = 3.0" in out
    assert ("seed = 7" in out) == first_line.startswith("--")
