"""What a reader's run keeps, what its report shows, and what the terminal says of it."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import digits_jax
from digits_jax.cli import terminal
from digits_jax.data.dataset import Split
from digits_jax.errors import RunFolderError
from digits_jax.evaluation.examples import choose_examples
from digits_jax.evaluation.string_metrics import compare_strings
from digits_jax.main import main
from digits_jax.pictures.text_lines import as_object_array
from digits_jax.report import figures
from digits_jax.report.page import write_report
from digits_jax.storage.files import save_arrays
from digits_jax.storage.saved_run import SavedRun
from tests.lines import draw, make_strings, tiny_config, write_folder
from tests.report.test_page import read_report

FIGURES_WITH_NO_SCORES = {
    "loss_curve",
    "accuracy_curve",
    "class_balance",
    "samples",
    "model_inputs",
}


def make_split(labels, widths=None, height=32):
    rng = np.random.default_rng(0)
    shapes = [(height, width, 3) for width in widths or [64] * len(labels)]
    lines = [rng.integers(0, 256, shape, np.uint8) for shape in shapes]
    return Split(as_object_array(lines), np.array(labels, str))


def copy_with_readings(run, split, predicted, confidence, name="run"):
    """Copy a run, as if it had been trained and scored on this split and had read it like this."""
    folder = Path(shutil.copytree(run, name))
    predicted = np.array(predicted, str)
    arrays = choose_examples(split, split, predicted, np.array(confidence, np.float32))
    save_arrays(folder / "examples.safetensors", arrays)
    results = SavedRun.open(folder).results | compare_strings(split.labels, predicted)
    results["accuracy"] = np.mean(predicted == split.labels)
    (folder / "results.json").write_text(json.dumps(results))
    return SavedRun.open(folder)


def read_captions(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_the_kept_strings_are_those_that_were_scored(tiny_reader):
    run = SavedRun.open(tiny_reader)
    examples = run.examples
    assert len(examples.labels) == run.results["sizes"]["test"]
    assert np.mean(examples.predicted == examples.labels) == run.results["accuracy"]
    assert len({line.shape[1] for line in examples.samples}) > 1


def test_awkward_strings_stay_text_everywhere(tiny_reader):
    labels = ["007", "", "1 5", "<b>", "$\\frac$", "七", "same"]
    predicted = ["7", "-", "15", "", "$\\frac$$", "\x1b", "same"]
    split = make_split(labels, [32, 64, 100, 64, 200, 32, 64])
    run = copy_with_readings(tiny_reader, split, predicted, [0.9, 0.8, 0.95, 0.6, 0.5, 0.4, 1])
    assert run.examples.labels.tolist() == labels
    assert run.examples.predicted.tolist() == predicted
    assert_array_equal(run.examples.mistakes[0], split.images[2])

    mistakes = figures.mistakes(run)
    assert read_captions(mistakes)[:3] == [
        "label 1␣5\nread  15  (95%)",
        "label 007\nread  7  (90%)",
        "label (empty)\nread  -  (80%)",
    ]
    for image in mistakes.axes[0].images:
        height, width, _ = image.get_array().shape
        drawn = image.get_window_extent()
        assert abs(drawn.width / drawn.height) == pytest.approx(width / height)
    edits = [name.get_text() for name in figures.confused_characters(run).axes[0].get_yticklabels()]
    assert {"'0' dropped", "'-' added", "space dropped", r"'七' read as '\x1b'"} <= set(edits)
    bars = figures.accuracy_by_length(run).axes[0].patches
    heights = {round(bar.get_center()[0]): bar.get_height() for bar in bars}
    assert heights == {0: 0, 1: 0, 3: 0, 4: 1, 7: 0}

    run.results["parent"] = {"model": "<i>", "accuracy": 0.125}
    write_report(run)
    page, names = read_report(run.folder)
    scored = {"accuracy_by_length", "calibration", "confused_characters", "mistakes"}
    assert names == FIGURES_WITH_NO_SCORES | scored
    assert "<td>&lt;b&gt;</td><td>(empty)</td><td>60%</td>" in page
    assert f"{run.results['character_error_rate']:.2%} character error rate" in page
    assert html.escape("from <i>. Accuracy before fine-tuning 12.50%, after 14.29%") in page


def test_the_model_is_shown_grey_lines_of_equal_contrast(tiny_reader):
    strong = draw("12345")[:, :72, None].repeat(3, axis=2)
    faint = strong // 4 + np.array([100, 0, 50], np.uint8)
    split = Split(as_object_array([strong, faint]), np.array(["12345"] * 2))
    run = copy_with_readings(tiny_reader, split, split.labels, [1, 1])
    first, second = [
        image.get_array().astype(int) for image in figures.model_inputs(run).axes[0].images
    ]
    assert np.ptp(first) == 255
    assert np.abs(first - second).max() < 25


def test_a_reader_with_no_mistakes(tiny_reader, capsys):
    run = copy_with_readings(tiny_reader, make_split(["1", "22"]), ["1", "22"], [1, 1])
    assert figures.mistakes(run) is None
    assert figures.confused_characters(run) is None
    terminal.show_results("run", run.results)
    out = capsys.readouterr().out
    assert "Character error rate 0.00%" in out
    assert "Confused" not in out


@pytest.mark.parametrize("height", [32, 256])
def test_the_file_stays_small(tiny_reader, height):
    split = make_split(["1" * 500] + ["2"] * 999, [2048] + [96] * 999, height)
    run = copy_with_readings(tiny_reader, split, ["3"] * 1000, np.linspace(1, 0, 1000))
    assert (run.folder / "examples.safetensors").stat().st_size < 900_000
    kept_height, kept_width, _ = run.examples.mistakes[0].shape
    assert kept_width / kept_height == pytest.approx(2048 / height, rel=0.01)
    assert read_captions(figures.mistakes(run))[0].startswith("label 1111")


def test_a_damaged_file_is_named(tiny_reader):
    folder = Path(shutil.copytree(tiny_reader, "run"))
    save_arrays(folder / "examples.safetensors", {"labels": np.zeros(1)})
    with pytest.raises(RunFolderError, match=r"examples\.safetensors: it has no array"):
        figures.samples(folder)


def test_what_evaluate_prints(tiny_reader, capsys):
    folder = write_folder(Path("new"), *make_strings(40, seed=5, lengths=(2, 3)))
    results = digits_jax.evaluate(tiny_reader, folder)
    command = ["evaluate", f"--model={tiny_reader.workdir}", f"--data={folder}"]
    assert main(command) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert f"Character error rate {results['character_error_rate']:.2%}" in out
    by_length = results["accuracy_by_length"]
    assert f"3 {by_length['accuracy'][1]:.2%} {by_length['images'][1]} " in out
    assert "Only digits" not in out
    assert main([*command, "--digits-only"]) == 0
    assert "Only digits were scored" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("accuracy", "sentence"),
    [(0.5, "before fine-tuning 50.00%, after 75.00%"), (None, "fine-tuned from runs/a.")],
)
def test_the_parent_of_either_kind_is_shown(tiny_reader, capsys, accuracy, sentence):
    classifier = SavedRun.open(Path(digits_jax.__file__).parent / "inference/bundled/street")
    changes = {"accuracy": 0.75, "parent": {"model": "runs/a", "accuracy": accuracy}}
    for results in (tiny_reader.results, classifier.results):
        terminal.show_results("run", results | changes)
        assert sentence in capsys.readouterr().out


@pytest.mark.slow
def test_a_reader_that_holds_nothing_out(strings_source, capsys):
    config = tiny_config(
        data__source=strings_source,
        data__train_on_everything=True,
        data__validation_fraction=0.0,
        run__report=True,
    )
    run = digits_jax.train(config)
    page, names = read_report(run)
    assert names == FIGURES_WITH_NO_SCORES
    assert "Nothing was held out" in page
    terminal.show_results("run", run.results)
    assert "Nothing was held out" in capsys.readouterr().out
