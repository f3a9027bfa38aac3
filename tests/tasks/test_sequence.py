import json

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet
from scipy.special import log_softmax

import digits_jax
from digits_jax.data.dataset import Split
from digits_jax.errors import ConfigError
from digits_jax.evaluation.eval_step import eval_step, map_batches
from digits_jax.main import main
from digits_jax.pictures.line_decoder import convert_array_to_line
from digits_jax.pictures.text_lines import as_object_array, pad_lines
from digits_jax.tasks import TASKS
from digits_jax.tasks.sequence import score_digits
from tests.lines import make_strings, tiny_config, write_folder

TASK = TASKS["sequence"]
ALPHABET = tuple(".0123456789")


def outputs_for(texts, sureness=20.0):
    """What a reader gives if it reads these, with a blank before each character and at the end."""
    lines = []
    for text in texts:
        path = [0] * (2 * len(text) + 1)
        path[1::2] = [ALPHABET.index(character) + 1 for character in text]
        lines.append(log_softmax(sureness * np.eye(12, dtype=np.float32)[path], axis=1))
    return as_object_array(lines)


def split_of(labels):
    return Split(as_object_array([np.zeros((32, 32, 1), np.uint8)] * len(labels)), np.array(labels))


def test_the_scores_count_whole_strings_and_edits():
    labels, read = ["007", "1.50", "", "12", "88"], ["007", "150", "", "17", "881"]
    scores = TASK.score(outputs_for(read), split_of(labels), ALPHABET)
    assert scores["accuracy"] == 2 / 5
    assert scores["character_error_rate"] == 3 / 11
    assert scores["accuracy_by_length"] == {
        "length": [0, 2, 3, 4],
        "images": [1, 2, 1, 1],
        "accuracy": [1, 0, 1, 0],
    }
    edits = {(edit["label"], edit["predicted"]) for edit in scores["confused_characters"]}
    assert edits == {(".", ""), ("2", "7"), ("", "1")}


def test_digits_only_ignores_points_and_signs_on_both_sides():
    labels, read = ["-1.50", "11", "2,5", "30"], ["150", "1.1", "2.5", "3."]
    scores = score_digits(outputs_for(read), split_of(labels), ALPHABET)
    assert (scores["accuracy"], scores["character_error_rate"]) == (3 / 4, 1 / 9)
    assert scores["reliability"]["confidence"] == [pytest.approx(1)]
    assert TASK.score(outputs_for(read), split_of(labels), ALPHABET)["loss"] is None


def test_calibration_brings_a_strings_confidence_to_its_accuracy():
    read = [str(number) for number in range(100, 400)]
    split = split_of([text if row % 5 else "9" for row, text in enumerate(read)])
    outputs = outputs_for(read, sureness=12)
    assert TASK.decode(outputs, ALPHABET).confidence.mean() > 0.99
    calibration = TASK.calibrate(outputs, split, ALPHABET)
    texts, confidence = TASK.decode(as_object_array(list(map(calibration, outputs))), ALPHABET)
    assert texts.tolist() == read
    assert confidence.mean() == pytest.approx(0.8, abs=0.02)


def test_a_reader_with_no_string_right_may_still_have_learned():
    labels = [f"{number:08}" for number in np.random.default_rng(0).integers(10**8, size=50)]

    def explain(read):
        return TASK.explain_guessing(TASK.score(outputs_for(read), split_of(labels), ALPHABET))

    assert explain([label[1:] for label in labels]) is None
    assert "guessing would get" in explain(labels[::-1])
    assert "guessing would get" in explain([""] * 50)


def test_a_reader_learns_its_alphabet_from_the_labels(tiny_reader):
    results = tiny_reader.results
    assert results["class_names"] == list("-.0123456789")
    assert results["accuracy"] > 0.9
    assert results["character_error_rate"] < 0.05
    assert results["calibrated"]


def test_a_reading_depends_on_neither_its_padding_nor_its_batch(tiny_reader):
    model = tiny_reader.predictor
    images, _ = make_strings(8, seed=1)
    lines = as_object_array([convert_array_to_line(image[..., None], 32) for image in images])
    together = model.log_probabilities(lines)
    (wide,) = map_batches(eval_step, model.module, model.mesh, pad_lines(lines, 96), False)
    for row, outputs in enumerate(together):
        assert_allclose(model.log_probabilities(lines[row : row + 1])[0], outputs, atol=1e-4)
        assert_allclose(model.calibration(wide[row, : len(outputs)]), outputs, atol=1e-3)
        assert (wide[row, len(outputs) :, 0] == 0).all()


def test_evaluate_leaves_out_training_images_and_can_ignore_signs(
    tiny_reader, strings_source, tmp_path, capsys
):
    scored = digits_jax.evaluate(tiny_reader, strings_source)
    assert scored["sizes"]["test"] == tiny_reader.results["sizes"]["test"]
    assert scored["accuracy"] == tiny_reader.results["accuracy"]

    new = make_strings(60, seed=2)
    digits = [label.replace(".", "").replace("-", "") for label in new[1]]
    folder = write_folder(tmp_path / "digits", new[0], digits)
    assert digits_jax.evaluate(tiny_reader, folder)["accuracy"] < 0.8
    words = ["evaluate", f"--model={tiny_reader.workdir}", f"--data={folder}", "--format=json"]
    assert main([*words, "--digits-only"]) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"] > 0.9
    with pytest.raises(ConfigError, match="is a classifier"):
        digits_jax.evaluate("handwriting", folder, digits_only=True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"task": "classification"}, "Set config.task to sequence"),
        ({"model__name": "convnet"}, "can't read strings"),
        ({"preprocess__size": 28}, "picture_size sets their height"),
        ({"preprocess__centre": "training_mean"}, "no mean image"),
        ({"train__label_smoothing": 0.1}, "label_smoothing must be 0"),
        ({"data__picture_size": (32, 128)}, "only a height"),
        ({"model__stride": 3}, "must shrink a line's width 4 times"),
        ({"model__pool_after": (1, 3)}, "lists only 2"),
    ],
)
def test_a_config_that_cannot_read_strings_is_refused(fields, message):
    with pytest.raises(ConfigError, match=message):
        digits_jax.train(tiny_config(**fields), data=make_strings(40))


def test_a_reader_ignores_polarity(tiny_reader):
    images, _ = make_strings(8, seed=1, lengths=(4, 4))
    dark_on_light = tiny_reader.predictor.read(images)
    light_on_dark = tiny_reader.predictor.read([255 - image for image in images])
    for first, second in zip(dark_on_light, light_on_dark, strict=True):
        assert first.prediction == second.prediction
        assert first.confidence == pytest.approx(second.confidence, abs=1e-3)


def test_a_reader_remembers_how_its_data_was_stored():
    images, labels = make_strings(300)
    table = {"scan": [(4 * image.astype(int)).tolist() for image in images], "amount": labels}
    parquet.write_table(pa.table(table), "a.parquet")
    fields = {"data__images": "scan", "data__label": "amount", "data__value_range": (0, 1020)}
    run = digits_jax.train(tiny_config(data__source="a.parquet", **fields))
    assert digits_jax.evaluate(run, "a.parquet")["accuracy"] == run.results["accuracy"]
    assert np.mean(run.predictor.predict("a.parquet") == labels) > 0.9
