"""Pictures that are labelled with strings, in each way that people store them."""

import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from pyarrow import parquet

import digits_jax
from digits_jax.data.loading import load_dataset
from digits_jax.errors import DataError
from digits_jax.pictures.line_decoder import convert_array_to_line
from tests.lines import draw, make_strings, write_folder

LABELS = ["", "007", "1.50", "1,5", "7", "-0", "12 30", "1e3", "+4/5"]
IMAGES = [draw(label, rng=np.random.default_rng(row)) for row, label in enumerate(LABELS)]


def load(source=None, arrays=None, **fields):
    data = digits_jax.default_config().data
    data.update({"source": source or "arrays", "test_fraction": 0.0, **fields})
    return load_dataset(data, arrays=arrays, task="sequence")


def as_png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def in_parquet(cells, column="label"):
    parquet.write_table(pa.table({"image": cells, column: LABELS}), "a.parquet")
    return load("a.parquet")


def with_table(rows):
    folder = write_folder(Path("pictures"), IMAGES, LABELS)
    Path(folder, "labels.csv").write_text("\n".join(rows), encoding="utf-8-sig")
    return load(folder)


def rows_like(pattern):
    return [pattern.format(f"{row:04}.png", label) for row, label in enumerate(LABELS)]


WAYS = {
    "folder": lambda: load(write_folder(Path("a"), IMAGES, LABELS)),
    "semicolons": lambda: load(write_folder(Path("a"), IMAGES, LABELS, ";")),
    "no header": lambda: with_table(rows_like('{},"{}"')),
    "spreadsheet": lambda: with_table(["file\ttext", *rows_like('{}\t="{}"')]),
    "parquet": lambda: in_parquet([{"bytes": as_png(image), "path": ""} for image in IMAGES]),
    "parquet lists": lambda: in_parquet([image.tolist() for image in IMAGES], "text"),
    "arrays": lambda: load(arrays=(IMAGES, LABELS)),
    "floats": lambda: load(arrays=([image / 255 for image in IMAGES], np.array(LABELS))),
    "colour": lambda: load(arrays=([np.dstack([image] * 3) for image in IMAGES], LABELS)),
    "pillow": lambda: load(arrays=([Image.fromarray(image) for image in IMAGES], LABELS)),
}


@pytest.mark.parametrize("way", WAYS)
def test_labels_stay_text_and_pictures_keep_their_proportions(way):
    dataset = WAYS[way]()
    assert dataset.train.labels.tolist() == LABELS
    assert "".join(dataset.class_names) == " +,-./0123457e"
    for line, image in zip(dataset.train.images, IMAGES, strict=True):
        left = (line.shape[1] - image.shape[1]) // 2
        assert line.shape[1] < max(33, image.shape[1] + 4)
        assert_array_equal(line[:, left : left + image.shape[1], 0], image)


@given(st.integers(1, 400), st.integers(8, 200), st.sampled_from([16, 32, 48]))
def test_a_line_has_whole_frames_and_the_pictures_proportions(width, height, line_height):
    line = convert_array_to_line(np.zeros((height, width, 1), np.uint8), line_height)
    scaled = width * line_height / height
    assert (len(line), line.shape[1] % 4) == (line_height, 0)
    assert scaled <= line.shape[1] < max(33, scaled + 4)


def test_one_array_of_images_and_an_npz_file_are_read_too():
    images, labels = make_strings(6, lengths=(3, 3))
    np.savez("a.npz", images=images, labels=labels)
    from_file = load("a.npz", picture_size=(64,)).train
    assert from_file.labels.tolist() == labels
    assert from_file.images[0].shape == (64, 96, 1)
    in_memory = load(arrays=(np.array(images), labels), picture_size=(64,)).train
    assert in_memory.fingerprint == from_file.fingerprint


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("123456789", r"row 1, '123456789', is too long for its picture \(1 of 9"),
        ("11111", "needs a width of 36 pixels, and has 32"),
        (None, "row 1 is missing"),
        (float("nan"), "row 1 is missing"),
        ("#N/A", "row 1 is missing"),
        (1.5, "Give the labels as text"),
        ("1.23457E+11", "a spreadsheet shortens it"),
    ],
)
def test_a_label_that_cannot_be_right_is_refused(label, message):
    with pytest.raises(DataError, match=message):
        load(arrays=(IMAGES, [label, *LABELS[1:]]))


def test_errors_name_the_file():
    with pytest.raises(DataError, match=r"0000\.png, '123456789', is too long"):
        load(write_folder(Path("a"), IMAGES, ["123456789", *LABELS[1:]]))
    with pytest.raises(DataError, match=r"0001\.png: .* at most 64 times as wide"):
        load(write_folder(Path("b"), [IMAGES[0], np.zeros((10, 700), np.uint8)], ["1", "2"]))
    with pytest.raises(DataError, match="Give the folder"):
        load("b/labels.csv")


def test_a_comma_outside_quotes_does_not_cut_a_label_short():
    with pytest.raises(DataError, match=r"row 5 has 3 cells.* in quotes"):
        with_table(["file,label", *rows_like("{},{}")])


@pytest.mark.parametrize("labels", [LABELS, LABELS[1:], [f"{37 * n:04}" for n in range(9)]])
def test_a_classifier_is_pointed_to_a_reader(labels):
    folder = write_folder(Path("a"), IMAGES[: len(labels)], labels)
    with pytest.raises(DataError, match="svhn_numbers_fast"):
        digits_jax.train(digits_jax.load_config("mnist_fast", {"data.source": folder}))


def test_classes_with_two_digits_are_still_classes(digits):
    data = digits_jax.default_config().data
    dataset = load_dataset(data, arrays=(digits[0], np.arange(1000) % 50 + 10))
    assert len(dataset.class_names) == 50


def test_duplicates_are_left_out_of_the_test_split_and_new_characters_are_named(caplog):
    images, labels = make_strings(40, lengths=(2, 6))
    new_images, new_labels = make_strings(10, seed=1, alphabet="12:", lengths=(2, 6))
    darker = [np.dstack([image // 2] * 3) for image in images[:5]]
    test = (new_images + darker, new_labels + labels[:5])
    dataset = load(arrays={"train": (images, labels), "test": test})
    assert dataset.test.labels.tolist() == new_labels
    assert dataset.duplicates_left_out == {"test": 5}
    assert "can't be read: ':'" in caplog.text


def test_cells_of_one_form_with_different_numbers_are_not_duplicates():
    cells = []
    for number in range(20):
        cell = np.full((200, 150), 220, np.uint8)
        cell[:, :25] = 0  # This is the page's dark edge.
        cell[90:122, 70:104] = np.maximum(draw(f"{number:02}"), 170)
        cells.append(cell)
    labels = [f"{number:02}" for number in range(20)]
    dataset = load(arrays={"train": (cells[:11], labels[:11]), "test": (cells[10:], labels[10:])})
    assert dataset.test.labels.tolist() == labels[11:]
