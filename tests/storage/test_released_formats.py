"""Runs saved by earlier releases. Add a folder for each new format, and never rewrite one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import digits_jax
from digits_jax.cli import terminal
from digits_jax.errors import RunFolderError
from digits_jax.report.figures import FIGURES
from digits_jax.storage.file_names import FORMAT_VERSION
from digits_jax.storage.files import read_arrays, save_arrays
from digits_jax.storage.saved_run import SavedRun

HERE = Path(__file__).parent
RUNS = sorted(HERE.glob("format_*/*/"))


def test_the_current_format_has_saved_runs():
    assert f"format_{FORMAT_VERSION}" in {run.parent.name for run in RUNS}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_it_predicts_what_it_did_when_saved(run, digits):
    expected = json.loads((run / "probabilities.json").read_text())
    assert_allclose(
        digits_jax.load(run).predict_proba(digits[0][:4, 2::4, 2::4]), expected, atol=1e-4
    )


@pytest.fixture
def their_data(digits):
    images, labels = digits[0][100:160, 2::4, 2::4], digits[1][100:160]
    np.save("digits.npy", np.column_stack([labels, images.reshape(60, -1)]))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_its_figures_are_drawn(run):
    drawn = {name for name, draw in FIGURES.items() if draw(run)}
    assert {"confusion", "precision_recall"} <= drawn
    assert ("mistakes" in drawn) == (run.parent.name >= "format_3")


def test_an_earlier_run_reads_pictures_while_its_data_is_there(their_data, digits):
    model, picture = digits_jax.load(HERE / "format_2" / "convnet"), Image.fromarray(digits[0][0])
    assert len(model.read(picture)[0].digits) == 1
    Path("digits.npy").unlink()
    with pytest.raises(RunFolderError, match="Train it again"):
        digits_jax.load(model.folder).read(picture)


def test_a_run_without_hashes_has_its_training_data_read_again(quick, digits, caplog):
    np.savez("a.npz", x=digits[0], y=digits[1])
    run = quick(data__source="a.npz")
    arrays, description = read_arrays(run.workdir / "model.safetensors")
    del arrays["training_image_signatures"]
    save_arrays(run.workdir / "model.safetensors", arrays, description)
    assert digits_jax.evaluate(run.workdir, digits)["copies_left_out"] == {"test": 700}
    Path("a.npz").unlink()
    assert digits_jax.evaluate(run.workdir, digits)["copies_left_out"] is None
    assert "can't be left out" in caplog.text


@pytest.mark.parametrize("run", sorted(HERE.glob("stopped_in_*")), ids=lambda run: run.name)
def test_a_stopped_run_continues(run, their_data, digits, caplog):
    shutil.copytree(run, "run")
    with caplog.at_level("INFO"):
        model = digits_jax.train(digits_jax.load_config("run/config.json"), "run").predictor
    assert "Continuing from step 5" in caplog.text
    expected = json.loads((run / "probabilities.json").read_text())
    assert_allclose(model.predict_proba(digits[0][:4, 2::4, 2::4]), expected, atol=1e-3)


def test_an_earlier_run_continues_although_its_recipe_has_new_fields(their_data):
    shutil.copytree(HERE / "stopped_in_format_3", "run")
    config = digits_jax.load_config("run/config.json", {"train.small_data_below": 1000})
    with pytest.raises(RunFolderError, match=r"train\.small_data_ fields.* use --config=run"):
        digits_jax.train(config, "run")
    config.train.small_data_below = 10
    assert digits_jax.train(config, "run").results["status"] == "finished"


@pytest.mark.parametrize(
    "run", sorted(HERE.glob("format_[2-9]/knn")), ids=lambda run: run.parent.name
)
def test_its_training_images_are_still_known(run, their_data, digits):
    images, labels = digits[0][100:160, 2::4, 2::4], digits[1][100:160]
    results = json.loads((run / "results.json").read_text())
    # At 7 x 7 pixels, a few of the other images are a training image moved or made fainter.
    for pixels in (255 - images, images):
        scored = digits_jax.evaluate(run, (pixels, labels))["sizes"]["test"]
        assert results["sizes"]["test"] - 3 <= scored <= results["sizes"]["test"]
        Path("digits.npy").unlink(missing_ok=True)  # Without it, exact copies are still found.


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_its_results_are_shown(run, capsys):
    results = SavedRun.open(run).results
    terminal.show_results(run.name, results)
    assert f"Test accuracy {results['accuracy']:.2%}" in capsys.readouterr().out


def test_an_earlier_run_keeps_the_fields_of_a_users_network():
    saved = json.loads((HERE / "format_3" / "knn" / "config.json").read_text())
    saved["model"]["width"] = 8
    Path("config.json").write_text(json.dumps(saved))
    assert digits_jax.load_config("config.json").model.width == 8


@pytest.mark.parametrize("run", sorted(HERE.glob("reader_in_*")), ids=lambda run: run.name)
def test_a_saved_reader_reads_what_it_did_and_is_reported(run, capsys):
    texts, confidences = zip(*json.loads((run / "readings.json").read_text()), strict=True)
    # The pictures are in the run's own examples, since another Pillow may print them differently.
    lines = SavedRun.open(run).examples.samples
    readings = digits_jax.load(run).read(list(lines))
    assert tuple(reading.prediction for reading in readings) == texts
    assert_allclose([reading.confidence for reading in readings], confidences, atol=1e-3)
    drawn = {name for name, draw in FIGURES.items() if draw(run)}
    assert {"samples", "accuracy_by_length"} <= drawn
    terminal.show_results(run.name, SavedRun.open(run).results)
    assert "Character error rate" in capsys.readouterr().out
