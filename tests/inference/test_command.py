"""Tests of the `digits-jax predict` command, and of the bundled models that ship in the package."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import digits_jax
from digits_jax.errors import DataError
from digits_jax.evaluation.eval_step import eval_step
from digits_jax.inference.predictor import BUNDLED
from digits_jax.main import main
from tests.data import sample_files
from tests.pictures.photos import SCENES, picture, written


@pytest.fixture
def photo_folder(digits):
    """Make a folder `in`, with a photo of one digit, a photo of two lines, and a blank picture."""
    images, _ = digits  # The first five show 7, 2, 1, 0 and 4.
    rng = np.random.default_rng(0)
    Path("in").mkdir()
    lines_by_name = {"one": [images[:1]], "page": [images[3:5], images[:3]]}
    for name, lines in lines_by_name.items():
        ink = written(lines, rng, side=100)
        picture(SCENES["ruled"](ink, rng)).save(f"in/{name}.jpg")
    Image.new("L", (99, 99), 200).save("in/blank.png")


def parse_csv(text):
    """Return each row of CSV text as a dict, keyed by the names in its header."""
    return list(csv.DictReader(io.StringIO(text)))


def test_pictures_are_read_in_every_output_format(photo_folder, capsys):
    assert main(["predict", "in", "--format=csv", "--save-seen=seen"]) == 0
    text = capsys.readouterr().out
    assert text.startswith("file,prediction,confidence\n")
    found = [(Path(row["file"]).name, row["prediction"]) for row in parse_csv(text)]
    assert found == [("blank.png", ""), ("one.jpg", "7"), ("page.jpg", "04/721")]
    assert sorted(path.name for path in Path("seen").iterdir()) == ["one-seen.png", "page-seen.png"]

    assert main(["predict", "in/page.jpg", "--format=json", "in/blank.png"]) == 0
    page, blank = json.loads(capsys.readouterr().out)
    assert [digit["line"] for digit in page["digits"]] == [1, 1, 2, 2, 2]
    assert page["digits"][0]["box"][2] < page["digits"][1]["box"][0]
    confidences = [digit["confidence"] for digit in page["digits"]]
    assert page["confidence"] == pytest.approx(np.prod(confidences))
    assert page["calibrated"]
    assert (blank["prediction"], blank["confidence"], blank["digits"]) == ("", None, [])

    assert main(["predict", "in"]) == 0
    assert "no digit" in capsys.readouterr().out


def test_a_bad_file_is_named_and_the_others_are_still_read(photo_folder, capsys):
    Path("in/cut.jpg").write_bytes(Path("in/one.jpg").read_bytes()[:3000])
    Path("in/empty.png").touch()
    Path("none").mkdir()
    assert main(["predict", "--format=csv", "in", "gone.png", "none"]) == 1
    out, err = capsys.readouterr()
    assert [row["prediction"] for row in parse_csv(out)] == ["", "7", "04/721"]
    assert all(name in err for name in ("cut.jpg", "empty.png", "gone.png", "none: it holds no"))
    with pytest.raises(DataError, match=r"cut\.jpg"):
        digits_jax.load().predict("in")


def test_a_file_name_cannot_become_a_spreadsheet_formula(photo_folder, capsys):
    Path("in/one.jpg").rename("=1+1.jpg")
    assert main(["predict", "--format=csv", "=1+1.jpg"]) == 0
    assert parse_csv(capsys.readouterr().out)[0]["file"] == "./=1+1.jpg"


def test_tables_are_read_and_give_a_kaggle_submission(quick, digits, capsys):
    run = quick("mnist_knn")
    images = digits[0][:30].copy()
    images[2] = 0  # The third row is blank.
    frame = pd.DataFrame(images.reshape(30, -1)).add_prefix("pixel")
    frame.to_csv("test.csv", index=False)
    Path("train.csv").write_text(sample_files.make_kaggle_csv(images, digits[1][:30]))
    expected = run.predictor.predict(images)
    model_flag = f"--model={run.workdir}"
    for table in (frame, "test.csv", "train.csv", pd.read_csv("train.csv").to_numpy()):
        assert_array_equal(run.predictor.predict(table), expected)

    assert main(["predict", model_flag, "--format=csv", "train.csv"]) == 0
    out, err = capsys.readouterr()
    predictions = [(row["row"], row["prediction"]) for row in parse_csv(out)]
    assert predictions[1:3] == [("2", str(expected[1])), ("3", "")]
    assert "not calibrated" in err
    assert main(["predict", model_flag, "--format=kaggle", "test.csv"]) == 0
    lines = [f"{row},{label}" for row, label in enumerate(expected, 1)]
    assert capsys.readouterr().out.splitlines() == ["ImageId,Label", *lines]
    assert main(["predict", "--format=kaggle", "test.csv"]) == 1
    assert "needs --model" in capsys.readouterr().err


def test_batches_of_many_sizes_compile_only_a_few_times(digits):
    model = digits_jax.load()
    num_compiled_before = eval_step._cache_size()
    for count in (*range(1, 12), 63, 65, 127, 129, 300):
        assert len(model.predict(digits[0][:count])) == count
    assert eval_step._cache_size() - num_compiled_before <= 3


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_model_is_small_and_made_by_its_recipe(name):
    assert sum(path.stat().st_size for path in BUNDLED[name].iterdir()) < 3.5e6
    # Going through JSON turns the recipe's tuples into lists, as they are in the saved config.
    recipe = json.loads(json.dumps(digits_jax.load_config(name).to_dict()))
    saved_config = json.loads((BUNDLED[name] / "config.json").read_text())
    for section, fields in saved_config.items():
        assert fields == recipe[section] or fields.items() <= recipe[section].items()


def test_the_handwriting_model_is_accurate_and_calibrated_on_mnist():
    results = digits_jax.evaluate("handwriting", "mnist")
    assert results["sizes"] == {"test": 10_000}
    assert results["accuracy"] > 0.994
    assert results["calibration_error"] < 0.015
