"""The commands that only tell: `recipes`, `config` and `--version`."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from digits_jax.config.fields import FIELDS
from digits_jax.config.recipes import find_bundled_recipes, read_measurements
from digits_jax.inference.predictor import BUNDLED
from digits_jax.main import main
from digits_jax.runtime.environment import VERSION

ROOT = Path(__file__).parents[2]


def read_recorded_runs(recipe):
    """Give the accuracy and the whole seconds of each recorded run of a recipe."""
    if recipe in BUNDLED:
        results = json.loads((BUNDLED[recipe] / "results.json").read_bytes())
        return [(results["accuracy"], results["seconds"]["total"])]
    runs = []
    for suite, section in (("records", "records"), ("readers", "records"), ("writeups", "recipes")):
        record = json.loads((ROOT / f"benchmarks/results/{suite}.json").read_bytes())
        for row in record["rows"]:
            if (row["section"], row["workload"], row["baseline"]) == (
                section,
                recipe,
                "digits_jax",
            ):
                runs.append((row["accuracy"], row["process"]))
    return runs


def test_the_recipes_figures_are_the_recorded_ones():
    expected = {}
    for recipe in find_bundled_recipes():
        accuracies, seconds = zip(*read_recorded_runs(recipe), strict=True)
        expected[recipe] = {
            "accuracy": round(statistics.mean(accuracies), 4),
            "seeds": len(accuracies),
            "seconds": round(statistics.median(seconds)),
        }
    assert read_measurements()["recipes"] == expected, "Update configs/measurements.json."


def test_recipes_has_a_row_for_each(capsys):
    assert main(["recipes"]) == 0
    out = capsys.readouterr().out
    rows = {line.split()[0]: line for line in out.splitlines() if line.strip()}
    assert rows.keys() >= find_bundled_recipes().keys()
    accuracy = read_measurements()["recipes"]["svhn_bn"]["accuracy"]
    for part in ("svhn_grey", "with batch normalisation", f"{accuracy:.2%}"):
        assert part in rows["svhn_bn"]
    assert "two CPU cores" in out


def test_config_without_a_recipe_shows_every_default(capsys):
    assert main(["config"]) == 0
    lines = capsys.readouterr().out.splitlines()
    for name, field in FIELDS.items():
        assert f"{name} = {field.default!r}" in lines


def test_config_shows_what_applies_after_the_overrides(capsys):
    assert main(["config", "--config=mnist_fast", "--config.model.name=knn"]) == 0
    out = capsys.readouterr().out
    assert "model.k = 3" in out
    assert "train.epochs" not in out
    assert main(["config", "--config.seed=7"]) == 0
    assert "seed = 7" in capsys.readouterr().out


def test_config_refuses_an_override_that_has_no_effect(capsys):
    assert main(["config", "--config=mnist_knn", "--config.train.epochs=2"]) == 1
    assert "would have no effect" in capsys.readouterr().err


def test_the_package_runs_as_a_module_and_tells_its_version():
    command = [sys.executable, "-m", "digits_jax", "--version"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout == f"digits-jax {VERSION}\n"
