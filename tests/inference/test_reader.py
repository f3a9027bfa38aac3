"""Predicting with a reader, from Python and with `digits-jax predict`."""

import copy
import csv
import io
import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from pyarrow import parquet

import digits_jax
from digits_jax.errors import ConfigError, DataError
from digits_jax.inference import formats
from digits_jax.inference.readings import Digit, Reading
from digits_jax.main import main
from digits_jax.pictures.text_lines import as_object_array
from tests.inference.test_command import parse_csv
from tests.lines import draw, make_strings, write_folder

TOO_WIDE = np.full((8, 900), 200, np.uint8)


@pytest.fixture(scope="module")
def reader(tiny_reader):
    return digits_jax.load(tiny_reader.workdir)


def as_png(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return content.getvalue()


def assert_same(readings, expected):
    assert [each.prediction for each in readings] == [each.prediction for each in expected]
    confidences = [each.confidence for each in readings]
    assert_allclose(confidences, [each.confidence for each in expected], atol=1e-4)


def test_predict_agrees_with_evaluate(tiny_reader, reader):
    images, labels = make_strings(60, seed=1)
    rng = np.random.default_rng(0)
    for row, image in enumerate(images):  # They get sizes and colours that training didn't have.
        size = (np.array(image.shape[::-1]) * rng.uniform(0.6, 3)).astype(int).tolist()
        resized = np.asarray(Image.fromarray(image).resize(size))
        images[row] = (resized[..., None] * np.array([[[1, 0.9, 0.6]]])).astype(np.uint8)
    folder = write_folder(Path("new"), images, labels)
    scores = digits_jax.evaluate(tiny_reader.workdir, folder)
    readings = reader.read(folder)
    assert np.mean(reader.predict(folder) == labels) == scores["accuracy"] > 0.5
    bins = scores["reliability"]
    mean_confidence = np.average(bins["confidence"], weights=bins["images"])
    assert np.mean([each.confidence for each in readings]) == pytest.approx(mean_confidence)


def test_every_kind_of_input_gives_the_same_readings(reader):
    images, labels = make_strings(7, seed=2)
    images[0] = images[0] // 10  # A dark picture must not be taken for one with a smaller range.
    folder = write_folder(Path("lines"), images, labels)
    pictures = [Image.fromarray(image) for image in images]
    pictures[0].save("pages.tiff", save_all=True, append_images=pictures[1:])
    cells = [{"bytes": as_png(image), "path": None} for image in images]
    parquet.write_table(pa.table({"image": cells}), "lines.parquet")

    expected = [reader.read(image)[0] for image in images]
    for inputs in (
        folder,
        sorted(Path(folder).glob("*.png")),
        pictures,
        images,
        [image / 255 for image in images],
        [np.dstack([image] * 3) for image in images],
        as_object_array(images),
        "pages.tiff",
        "lines.parquet",
    ):
        readings = reader.read(inputs)
        assert_same(readings, expected)
        for reading, alone in zip(readings, expected, strict=True):
            assert_array_equal(reading.seen, alone.seen)
            assert [each.box for each in reading.digits] == [each.box for each in alone.digits]
    assert [each.page for each in reader.read("pages.tiff")] == [1, 2, 3, 4, 5, 6, 7]
    assert [each.row for each in reader.read("lines.parquet")] == [1, 2, 3, 4, 5, 6, 7]


def test_a_stack_of_arrays_is_a_table(reader):
    images, _ = make_strings(5, seed=3, lengths=(3, 3))
    stack = np.stack(images)
    np.save("stack.npy", stack)
    np.savez("stack.npz", images=stack)
    with h5py.File("stack.h5", "w") as file:
        file["images"] = stack
    expected = reader.read(images)
    for table in (stack, stack[..., None] / 255, stack[:, None], *Path().glob("stack.*")):
        assert_same(reader.read(table), expected)
    assert_same(reader.read(stack.reshape(5, -1), {"data.image_shape": stack.shape[1:]}), expected)
    for nothing in ([], stack[:0]):
        assert reader.predict(nothing).tolist() == []


def test_predictions_are_text_and_an_empty_one_has_a_confidence(reader):
    rng = np.random.default_rng(0)
    images = [draw(text, rng=rng) for text in ("072", "", "56")]
    assert reader.predict(images).tolist() == ["072", "", "56"]
    (empty,) = reader.read(images[1])
    # The only path that spells nothing has a blank in every frame.
    (frames,) = reader.log_probabilities(as_object_array([empty.seen]))
    assert empty.digits == ()
    assert empty.confidence == pytest.approx(np.exp(frames[:, 0].sum()))


def test_confidence_is_that_of_the_whole_string_and_boxes_follow_the_frames(reader, monkeypatch):
    one, two = (reader.class_names.index(name) + 1 for name in "12")
    frames = np.full((16, 1 + len(reader.class_names)), 1e-12)
    frames[:, 0] = 1
    frames[2, [0, one]] = 0.4, 0.6
    frames[3, [0, one]] = 0.3, 0.7
    frames[6, [0, two]] = 0.1, 0.9
    outputs = as_object_array([np.log(frames)])
    monkeypatch.setattr(reader, "log_probabilities", lambda *_: outputs)
    (reading,) = reader.read(np.full((96, 192), 200))  # It is three times the size of its line.
    assert reading.prediction == "12"
    assert reading.confidence == pytest.approx((1 - 0.4 * 0.3) * 0.9)
    assert [each.confidence for each in reading.digits] == pytest.approx([0.7, 0.9])
    assert [each.box for each in reading.digits] == [(0, 0, 60, 96), (60, 0, 114, 96)]


def test_boxes_lie_on_the_characters_of_the_upright_picture(reader):
    picture = Image.fromarray(draw("2468", scale=8))  # A JPEG this large is decoded at half size.
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save("sideways.jpg", exif=tags)
    with Image.open("sideways.jpg") as opened:
        readings = reader.read([picture, "sideways.jpg", opened])
    for reading in readings:
        assert reading.prediction == "2468"
        for place, character in enumerate(reading.digits):
            left, top, right, bottom = character.box
            assert left < 8 * (4 + 12.7 * (place + 0.5)) < right <= picture.width
            assert (top, bottom) == (0, picture.height)


def test_the_command_in_every_format(tiny_reader, reader, capsys):
    images, labels = make_strings(4, seed=4, alphabet="0123456789", lengths=(3, 3))
    write_folder(Path("in"), images, labels)
    np.save("stack.npy", np.stack(images))
    expected = reader.read(images)
    texts = [each.prediction for each in expected]

    def run(*words):
        assert main(["predict", f"--model={tiny_reader.workdir}", *words]) == 0
        return capsys.readouterr().out

    assert [line.split()[1] for line in run("in").splitlines()[1:]] == texts
    assert [row["prediction"] for row in parse_csv(run("in", "--format=csv"))] == texts
    assert [row["Label"] for row in parse_csv(run("stack.npy", "--format=kaggle"))] == texts
    entries = json.loads(run("in", "stack.npy", "--format=json", "--save-seen=seen"))
    assert [entry.get("row") for entry in entries] == [None] * 4 + [1, 2, 3, 4]
    for entry, reading in zip(entries, expected * 2, strict=True):
        assert entry["calibrated"]
        assert entry["confidence"] == pytest.approx(reading.confidence, abs=1e-4)
        assert "".join(each["prediction"] for each in entry["digits"]) == reading.prediction
        assert [tuple(each["box"]) for each in entry["digits"]] == [d.box for d in reading.digits]
    assert len(list(Path("seen").iterdir())) == 5
    with Image.open("seen/0000-seen.png") as seen:
        assert_array_equal(np.asarray(seen)[::2, ::2, :1], expected[0].seen)


def test_a_bad_file_or_row_is_named_and_the_others_are_read(tiny_reader, reader, capsys):
    good = draw("56", rng=np.random.default_rng(0))
    write_folder(Path("in"), [good, TOO_WIDE, good], ["", "", ""])
    Path("in/0000.png").write_bytes(as_png(good)[:100])
    cells = [b"not a picture", as_png(TOO_WIDE), as_png(good)]
    parquet.write_table(pa.table({"image": cells}), "rows.parquet")
    command = ["predict", f"--model={tiny_reader.workdir}", "--format=json"]
    assert main([*command, "in", "rows.parquet", "gone.png"]) == 1
    out, err = capsys.readouterr()
    entries = json.loads(out)
    assert [entry.get("prediction") for entry in entries] == [None, None, "56"] * 2 + [None]
    assert [entry.get("row") for entry in entries[3:6]] == [1, 2, 3]
    assert "0001.png: it is 900 pixels wide" in err
    assert "row 2 of rows.parquet: it is 900 pixels wide" in err
    assert reader.read("gone.png")[0].confidence is None
    with pytest.raises(DataError, match=r"0000\.png"):
        reader.predict("in")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (TOO_WIDE, "900 pixels wide"),
        (np.stack([TOO_WIDE] * 2), "row 1 of the array"),
        (np.zeros(784), r"not an array \(784,\)"),
        (None, r"not an array \(\)"),
        (np.zeros((32, 0)), "no images"),
        (np.full((32, 40), np.nan), "pixel of nan"),
        ([[1, 2], [3]], "Can't read the array"),
    ],
)
def test_a_bad_array_is_refused(reader, inputs, cause):
    with pytest.raises(DataError, match=cause):
        reader.predict(inputs)


def test_what_has_no_meaning_for_a_reader_is_refused(reader):
    with pytest.raises(ConfigError, match="Use `read`"):
        reader.predict_proba(draw("1"))
    with pytest.raises(ConfigError, match="pixel_order"):
        reader.predict(draw("1"), {"data.pixel_order": "columns"})


@pytest.mark.parametrize(
    ("text", "is_escaped"),
    [(text, False) for text in ("", "-40", "+2", "007", "1.50", "-1.50", "1,5", "-.5", "1/2 3")]
    + [(text, True) for text in ("-3-4", "=1", " =1", "+1+1", "-1/2", "-", "@1")],
)
def test_csv_keeps_numbers_and_runs_no_formula(text, is_escaped):
    characters = tuple(Digit(character, 1.0, None, 1, None) for character in text)
    written = formats.format_csv([Reading("a.png", None, characters, string_confidence=0.5)])
    _, row = csv.reader(io.StringIO(written))
    assert row == ["a.png", "'" + text if is_escaped else text, "0.5000"]


def test_a_reader_can_be_pickled(reader):
    images, _ = make_strings(5, seed=5)
    for other in (pickle.loads(pickle.dumps(reader)), copy.deepcopy(reader)):
        assert_same(other.read(images), reader.read(images))
