import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import digits_jax
from digits_jax.errors import ConfigError, RunFolderError


@pytest.mark.parametrize("recipe", ["mnist_deep_cnn", "svhn_bn", "mnist_knn"])
def test_a_moved_run_predicts_the_same(quick, digits, recipe):
    run = quick(recipe, **({} if "knn" in recipe else {"model__dropout": 0.2}))
    loaded = digits_jax.load(shutil.move(run.workdir, "elsewhere"))
    assert loaded.spec == run.predictor.spec
    assert_array_equal(loaded.predict_proba(digits[0]), run.predictor.predict_proba(digits[0]))


def test_what_a_run_writes(quick):
    run = quick(data__validation_fraction=0.1)
    names = {
        "config.json",
        "metrics.jsonl",
        "results.json",
        "model.safetensors",
        "examples.safetensors",
    }
    assert {path.name for path in run.workdir.iterdir()} == names | {"tensorboard"}
    assert len({path.stat().st_mode for path in run.workdir.glob("*.*")}) == 1
    results = json.loads((run.workdir / "results.json").read_text())
    assert results == json.loads(json.dumps(run.results))
    assert results["sizes"] == {"train": 630, "validation": 70, "test": 300}
    assert np.sum(results["confusion"]) == 300
    assert results["accuracy"] == np.trace(results["confusion"]) / 300
    assert results["parameters"] == 785 * 256 + 257 * 10
    *phases, total = results["seconds"].values()
    assert min(phases) >= 0
    assert sum(phases) <= total
    last = json.loads((run.workdir / "metrics.jsonl").read_text().splitlines()[-1])
    assert "validation_accuracy" in last
    assert "test_accuracy" not in last
    assert len(last["batch_loss"]) == len(last["batch_accuracy"]) == 20


def test_a_run_is_never_overwritten(quick):
    quick(workdir="run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    with pytest.raises(RunFolderError, match="already holds a run"):
        quick(workdir="run", seed=1)
    assert {path: path.read_bytes() for path in Path("run").rglob("*.*")} == before


def test_a_mistake_found_after_loading_leaves_the_folder_free(quick):
    with pytest.raises(ConfigError, match="more than 1,000,000,000 steps"):
        quick(workdir="run", train__epochs=1e12)
    assert not Path("run").exists()


def test_runs_started_in_the_same_second_get_their_own_folders(quick, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda _: "now")
    assert len({quick().workdir for _ in range(3)}) == 3


def test_a_workdir_that_is_a_file(quick):
    Path("notes").write_text("mine")
    with pytest.raises(RunFolderError, match="Can't write to notes"):
        quick(workdir="notes")
    assert Path("notes").read_text() == "mine"


def test_a_saved_config_with_an_unknown_field_is_refused(quick):
    path = quick().workdir / "config.json"
    path.write_text(path.read_text().replace('"dropout"', '"drop_rate"'))
    with pytest.raises(ConfigError, match=r"there is no field model\.drop_rate"):
        digits_jax.load_config(path)


def test_bad_model_files(quick):
    with pytest.raises(RunFolderError, match="no finished run"):
        digits_jax.load("nowhere")
    path = quick(workdir="run").workdir / "model.safetensors"
    arrays = {name: array.copy() for name, array in load_file(path).items()}
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()

    def edited(old, new):
        assert old in metadata["digits_jax"]
        return {"digits_jax": metadata["digits_jax"].replace(old, new, 1)}

    for contents, about, cause in [
        (arrays, edited('"format_version": ', '"format_version": 9'), "needs a newer"),
        (arrays, edited('"dropout"', '"drop_rate"'), "there is no field model.drop_rate"),
        (arrays, edited('"standardise"', '"whiten"'), "there is no field preprocess.whiten"),
        (arrays, edited('"layout"', '"colour": 1, "layout"'), "there is no field colour"),
        (arrays, edited('"widest"', '"narrowest"'), "narrowest"),
        (arrays | {"body.output.bias": np.zeros(3, np.float32)}, metadata, "output.bias has shape"),
        (arrays | {"extra": np.zeros(3, np.float32)}, metadata, "differ in extra"),
        (arrays, None, "Can't load"),
    ]:
        save_file(contents, path, about)
        with pytest.raises(RunFolderError, match=cause):
            digits_jax.load("run")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(RunFolderError, match="Can't load"):
        digits_jax.load("run")
