"""`digits-jax evaluate`."""

import json
from pathlib import Path

import numpy as np
import pytest

import digits_jax
from digits_jax.data.datasets import mnist
from digits_jax.experiments.metadata import CODE_HASHES
from digits_jax.main import main
from tests.data import sample_files

FORMAT_1 = Path(__file__).parents[1] / "storage" / "format_1"


def test_on_its_own_source_it_finds_the_runs_own_results(quick, small_source, capsys):
    run = quick(data__validation_fraction=0.2)
    flags = ["evaluate", f"--model={run.workdir}", f"--data={small_source}"]
    assert main([*flags, "--format=json"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert results.keys() == run.results.keys() - {*CODE_HASHES, "command"}
    for key in ("accuracy", "loss", "confusion", "precision", "recall"):
        assert results[key] == run.results[key]
    assert main(flags) == 0
    expected = f"{results['accuracy']:.2%} on 300 images, without 700 duplicates"
    assert expected in capsys.readouterr().out


def test_other_data_is_brought_to_the_models_shape_and_classes(quick):
    run = quick()
    x, y = (array[2000:2400] for array in mnist.load_official()["test"][:2])
    x, y = x[y > 6], y[y > 6]
    expected = np.mean(run.predictor.predict(x) == y)
    assert expected > 0.6
    assert digits_jax.evaluate(run.workdir, (x, y))["accuracy"] == expected
    large = np.kron(x[..., None], np.ones((1, 2, 2, 3), np.uint8))
    sample_files.save_class_folders("pictures", large, y)
    for data in ((large, y), "pictures"):
        assert digits_jax.evaluate(run.workdir, data)["accuracy"] == pytest.approx(
            expected, abs=0.04
        )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--data=letters.npz"], "has the label 'A', and the model knows only 0, 1"),
        (["--data=bare.npy"], "has no labels to score"),
        (["--data=mnist", "--config.model.k=3"], "Only fields of config.data"),
        (["--data=mnist", "--config.data.test_fraction=0.5"], "test_fraction would have no effect"),
        (["--data=mnist", "--model=street"], "--model is given twice"),
    ],
)
def test_mistakes(flags, message, digits, capsys):
    np.savez("letters.npz", x=digits[0][:2], y=["A", "B"])
    np.save("bare.npy", digits[0][:2])
    assert main(["evaluate", f"--model={FORMAT_1 / 'mlp'}", *flags]) == 1
    assert message in capsys.readouterr().err
