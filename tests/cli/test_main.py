"""The command line as a whole: training each recipe, errors, the demo and the wheel."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from digits_jax import load_config
from digits_jax.cli import demo
from digits_jax.config.config_dict import flatten
from digits_jax.config.recipes import find_bundled_recipes
from digits_jax.main import main

ROOT = Path(__file__).parents[2]
SHORT = [
    "--config.train.epochs=2",
    "--config.train.steps_per_epoch=20",
    "--config.train.batch_size=50",
]


LARGE = ("best", "handwriting", "street", "svhn_fast")  # Larger versions of mnist_fast.


@pytest.mark.slow
@pytest.mark.parametrize("recipe", find_bundled_recipes())
def test_every_recipe_learns_on_any_source(recipe, small_source, capsys):
    steadier = ["--config.train.batch_size=700"] if recipe == "svhn_mlp" else []
    epochs = "2" if recipe.endswith(("fast", *LARGE)) else "8"
    tables = ("precision", "recall", "predicted")
    if "numbers" in recipe:  # A reader also has to learn where a digit is, which takes longer.
        epochs, tables = "5", ("By length of label", "Confused characters")
    length = [] if "knn" in recipe else [*SHORT, "--config.train.epochs", epochs, *steadier]
    flags = [f"--config.data.source={small_source}", *length]
    assert main(["train", f"--config={recipe}", "--workdir=run", *flags]) == 0

    accuracy = json.loads(Path("run/results.json").read_text())["accuracy"]
    assert accuracy > 0.6
    out, err = capsys.readouterr()
    for part in (f"{accuracy:.2%}", *tables, "compile s"):
        assert part in out
    assert "100%" in err
    if "knn" not in recipe:
        for part in ("loss", "learning rate", "train accuracy", "seconds"):
            assert part in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config=svhn_nb"], "Did you mean svhn_bn?"),
        (["--config=svhn_bn", "--config.train.epoch=3"], "Did you mean train.epochs?"),
        (["--config=svhn_bn", "--config.learning_rate=3"], "Did you mean optimizer.learning_rate?"),
        (["--config=svhn_bn", "--config.train.batch_size=many"], "takes a value like 1000"),
        (["--config=svhn_bn", "--config.train.batch_size=0"], "must be a whole number from 1"),
        (["--config=svhn_bn", "--config.train.epochs=nan"], "must be a number above 0"),
        (["--config=svhn_bn", "--config.model.hidden_sizes=5,-1"], "whole numbers above 0"),
        (["--config=svhn_bn", "--config.optimizer.name=adamm"], "one of adam"),
        (["--config=svhn_bn", "--config.model.name=cnnn"], "Did you mean cnn?"),
        (["--config=svhn_bn", "--config.data.source=mnsit"], "Did you mean mnist?"),
        (["--config=svhn_bn", "--epochs=3"], "Unknown argument --epochs"),
        (["--config=svhn_bn"], "--config.data.source=mnist"),
        (["--config=typo.py"], "typo.py, line 4"),
        (["--config=empty.py"], "must define get_config()"),
        (["--config=svhn_bn:wide"], "takes no argument. Leave out ':wide'"),
        (["--config=svhn_nb:wide"], "Did you mean svhn_bn?"),
        (["--config=svhn_bn", "--config.train.epochs"], "takes a value like 1000.0"),
        (["--config=svhn_bn", "--config.data.source", "--profile"], "takes a value like"),
        (["--config=svhn_bn", "--noconfig.seed"], "takes a value like 0"),
        (["--config=svhn_bn", "--config.model.batch_norm", "maybe"], "like True, not 'maybe'"),
        (["--config=svhn_bn", "--noconfig.model.batch_nrom"], "Did you mean model.batch_norm?"),
        (["--config=svhn_bn", "--noconfig.model.batch_norm=1"], "does not take an argument"),
        (["--config=svhn_bn", "--config.model=3"], "There is no field config.model."),
        (["--config=svhn_bn", "--config.=3"], "There is no field"),
        (["--config=svhn_bn", "--config.seed 3"], "--config.FIELD=VALUE"),
        (["--config=svhn_bn", "--config.seed[0]=3"], "config.seed is not a list"),
        (["--config=svhn_bn", "--config.model.hidden_sizes[2]=3"], "is (50, 20)"),
        (["--config=svhn_bn", "--config.model.hidden_sizes[0]=x"], "like 50, not 'x'"),
        (["--config=svhn_bn", "--config.model.hidden_sizes[0]=0"], "whole numbers above 0"),
        (["--config=svhn_bn", "--config.model.hiden_sizes[0]=3"], "mean model.hidden_sizes?"),
        (["--config=svhn_bn", "--config.model.filters[0]=8"], "would have no effect"),
        (["--flagfile=absent.txt"], "absent.txt"),
        (["--config=svhn_bn", "--flagfile"], "Give --flagfile a UTF-8 file"),
    ],
)
def test_a_mistake_gets_a_line_or_two_and_leaves_nothing(flags, message, capsys):
    Path("empty.py").touch()
    Path("typo.py").write_text(
        "from digits_jax import default_config\n\n"
        "def get_config():\n    default_config().train.epoch = 3\n"
    )
    assert main(flags) == 1
    error = capsys.readouterr().err.strip()
    assert message in error
    assert len(error.splitlines()) <= 2
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("model.hidden_sizes", "(64, 32)", (64, 32)),
        ("model.hidden_sizes", "64", (64,)),
        ("model.hidden_sizes", "", ()),
        ("preprocess.pixel_range", "-1,0.5", (-1, 0.5)),
        ("model.batch_norm", "False", False),
        ("train.epochs", "0.5", 0.5),
    ],
)
def test_values_as_typed(field, text, value):
    assert flatten(load_config("svhn_bn", {field: text}))[field] == value


@pytest.mark.slow
def test_the_demo_prints_a_row_for_each_model(small_source, monkeypatch, capsys):
    for name, (recipe, overrides) in demo.MODELS.items():
        small = {"data.source": small_source, "data.stratify": True, "data.test_fraction": 0.3}
        if name != "KNN":
            small |= {"train.epochs": 4, "train.steps_per_epoch": 50}
        monkeypatch.setitem(demo.MODELS, name, (recipe, overrides | small))
    assert main(["demo"]) == 0
    table = capsys.readouterr().out.split("\n\n")[0].strip().splitlines()[3:]
    assert sorted(row.split()[0] for row in table) == ["CNN", "ConvNet", "KNN", "MLP", "MLP"]
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("place", [pytest.param("checkout", marks=pytest.mark.slow), "wheel"])
def test_a_recipe_runs_by_name_on_the_bundled_data(place, tmp_path):
    package = ROOT
    if place == "wheel":
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
        subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
        package = tmp_path / "site"
        with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
            wheel.extractall(package)
        assert (package / "digits_jax/configs/measurements.json").exists()
    command = [sys.executable, "-m", "digits_jax.main", "--config=mnist_dnn", *SHORT]
    environment = os.environ | {"PYTHONPATH": str(package)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "on 12,600 images" in done.stdout
    assert "Warning" not in done.stderr
    assert next(Path("runs").glob("*/report.html")).stat().st_size > 1e5
    assert len(list(package.glob("digits_jax/inference/bundled/*/model.safetensors"))) == 2
