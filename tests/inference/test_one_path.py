"""`train`, `evaluate` and `predict` read the same input in the same way."""

import copy
import csv
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image
from sklearn.datasets import load_digits

import digits_jax
from digits_jax.errors import DataError
from digits_jax.main import main
from tests.conftest import nearest_neighbour
from tests.data import sample_files
from tests.pictures.photos import SCENES, picture, written


def measure_accuracy(model, folder):
    """Measure the share of pictures whose prediction is the name of their class folder."""
    readings = model.read(folder)
    return np.mean([each.prediction == Path(each.file).parent.name for each in readings])


def make_scans(images, rng):
    """Make MNIST digits look scanned: dark on grey paper, of different sizes, and off centre."""
    sizes = rng.integers(50, 64, (len(images), 2))
    scans = []
    for image, size in zip(images, sizes, strict=True):
        moved = np.roll(200 - image // 2, rng.integers(-1, 2), axis=1)
        scans.append(np.asarray(Image.fromarray(moved).resize(tuple(size))))
    return scans


@pytest.mark.parametrize("trained_on", ["train.npz", "scans"])
def test_all_three_agree_on_a_folder_of_pictures(trained_on, digits):
    x, y = digits
    rng = np.random.default_rng(0)
    np.savez("train.npz", x=x[:300], y=y[:300])
    sample_files.save_class_folders("scans", make_scans(x[:300], rng), y[:300])
    blank = np.full((28, 28), 255, np.uint8)
    two_digits = 255 - np.hstack(x[:2]).repeat(3, 0).repeat(3, 1)
    pictures = [*(255 - x[300:320]), *make_scans(x[320:340], rng), blank, two_digits]
    sample_files.save_class_folders("test", pictures, [*y[300:340], 0, 7])

    run = nearest_neighbour(data__source=trained_on, data__test_source="test")
    evaluated = digits_jax.evaluate(run.workdir, "test")
    assert evaluated["confusion"] == run.results["confusion"]
    assert evaluated["unread"] == run.results["unread"] == 2
    assert evaluated["accuracy"] == measure_accuracy(digits_jax.load(run.workdir), "test") > 0.55


def test_pictures_like_the_training_pictures_are_shown_as_they_were(digits):
    sample_files.save_class_folders(
        "scans", make_scans(digits[0][:100], np.random.default_rng(0)), digits[1][:100]
    )
    model = nearest_neighbour(data__source="scans", data__test_fraction=0.0).predictor
    seen = np.array([reading.digits[0].seen for reading in model.read("scans")])
    assert_array_equal(seen, sample_files.load("scans", test_fraction=0).train.images)


@pytest.mark.parametrize(
    "change", [lambda x: x * 0.4 + 50, lambda x: 230 - x * 0.2, lambda x: x // 16]
)
def test_faint_arrays(change, digits, handwriting):
    x, y = (array[:200] for array in digits)
    assert np.mean(handwriting.predict(change(x)) == y) > 0.98
    assert handwriting.predict(change(x[0])).tolist() == [7]


def test_inverted_and_rgb_arrays_are_exactly_the_clean_ones(digits, handwriting):
    x = digits[0][:200]
    for other in (255 - x, np.stack([x] * 3, 3)):
        assert_array_equal(handwriting.predict_proba(other), handwriting.predict_proba(x))


def test_flat_rows_of_another_size_are_a_table(digits, handwriting):
    small = load_digits()
    order = np.argsort(digits[1][:400], kind="stable")
    cropped = digits[0][order, 2:26, 2:26]
    for images in (small.images[:64], small.images[:3], cropped[:40]):
        flat = images.reshape(len(images), -1)
        assert_array_equal(handwriting.predict(flat), handwriting.predict(images))
    assert np.mean(handwriting.predict(small.data[:100]) == small.target[:100]) > 0.85
    one_picture = np.kron(255 - digits[0][0, 2:26, 6:22], np.ones((16, 16), np.uint8))
    assert handwriting.predict(one_picture).tolist() == ["7"]


@pytest.mark.slow
def test_how_the_training_data_was_read_is_saved(digits):
    x, y = (array[:200] for array in digits)
    planes = np.stack([x, x // 2, x // 3], 1)
    rows = planes.reshape(200, -1)
    np.savez("a.npz", scans=rows, truth=y)
    fields = {"data__image_shape": (3, 28, 28), "data__images": "scans", "data__label": "truth"}
    run = nearest_neighbour(data__source="a.npz", **fields)
    model = digits_jax.load(run.workdir)
    expected = model.predict(planes.transpose(0, 2, 3, 1))
    assert np.mean(expected == y) > 0.85
    sample_files.write("other.csv", sample_files.make_kaggle_csv(rows, y))
    for given in (rows, planes, "a.npz", "other.csv"):
        assert_array_equal(model.predict(given), expected)
    for source in ("a.npz", "other.csv"):
        assert digits_jax.evaluate(run.workdir, source)["confusion"] == run.results["confusion"]


def write_number(images):
    """Write MNIST digits side by side, as one number in a grey picture."""
    rng = np.random.default_rng(0)
    return picture(SCENES["drawing"](written([images], rng, side=90), rng)).convert("L")


def test_every_page_of_a_tiff(digits, capsys):
    first, *others = (write_number(digits[0][a:b]) for a, b in ((0, 3), (3, 5), (5, 6)))
    first.save("pages.tif", save_all=True, append_images=others)
    assert main(["predict", "--format=csv", "pages.tif"]) == 0
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [(r["page"], r["prediction"]) for r in rows] == [("1", "721"), ("2", "04"), ("3", "1")]


def test_turned_files(digits, handwriting):
    upright = write_number(digits[0][:3])
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6  # This asks for a quarter turn clockwise.
    upright.rotate(90, expand=True).save("a.tif", exif=turned)
    upright.rotate(90, expand=True).convert("RGB").save(
        "b.tif", exif=turned, compression="tiff_lzw"
    )
    turned[ExifTags.Base.Make] = "72"
    # Renumber the Make tag (0x010F) as XResolution (0x011A), which should not hold text.
    malformed = turned.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")
    assert malformed != turned.tobytes()
    upright.rotate(90, expand=True).save("c.jpg", exif=malformed, quality=95, dpi=(72, 72))
    boxes = [digit.box for digit in handwriting.read(upright)[0].digits]
    with Image.open("a.tif") as opened:
        readings = handwriting.read(["a.tif", "b.tif", "c.jpg", opened])
    for reading in readings:
        assert reading.prediction == "721"
        assert np.allclose([digit.box for digit in reading.digits], boxes, atol=2)


def write_on_page(images, side, size):
    """Write a row of digits, each `side` pixels high, on a white page of `size`."""
    page = Image.new("L", size, 255)
    for place, image in enumerate(images):
        digit = Image.fromarray(255 - image).resize((side, side), Image.Resampling.BILINEAR)
        page.paste(digit, (size[0] // 4 + place * side, size[1] // 2))
    return page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda x: write_on_page(x[:5], 7, (300, 200)), "height of 7 pixels"),
        (lambda x: write_on_page(x[:5], 24, (4000, 3000)), "a hundredth"),
        (lambda x: Image.fromarray(np.hstack(x[:200])), "150 to 1"),
        (lambda x: Image.fromarray(np.tile(np.hstack(x[:80]), (80, 1))), "5,000 separate patches"),
    ],
)
def test_a_picture_past_a_limit_fails_and_names_it(make, limit, digits, capsys):
    make(digits[0]).save("a.png", compress_level=1)
    assert main(["predict", "a.png"]) == 1
    assert limit in capsys.readouterr().err


def test_a_long_line_of_digits_is_not_erased_as_a_ruled_line(digits, handwriting):
    line = np.pad(np.hstack(digits[0][:120]), 40)
    assert len(handwriting.read(line)[0].digits) == 120


def test_a_document_in_a_folder_is_an_error(digits, handwriting):
    sample_files.write("in/b.pdf", "%PDF-1.4")
    write_number(digits[0][:1]).save("in/a.png")
    with pytest.raises(DataError, match=r"b\.pdf"):
        handwriting.predict("in")


def test_calling_the_module_changes_nothing(digits):
    model = digits_jax.load()
    x = digits[0][:8]
    before = model.predict_proba(x)
    logits = model.module(x[..., None])
    assert_array_equal(logits.argmax(1), before.argmax(1))
    assert_array_equal(model.predict_proba(x), before)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["svhn_bn", "mnist_knn"])
def test_a_predictor_survives_pickling(recipe, quick, digits):
    run = quick(recipe, data__validation_fraction=0.2)
    expected = run.predictor.predict_proba(255 - digits[0][:50])
    for restored in (pickle.loads(pickle.dumps(run)).predictor, copy.deepcopy(run.predictor)):
        assert_array_equal(restored.predict_proba(255 - digits[0][:50]), expected)


@pytest.mark.slow
def test_a_pickle_opens_in_another_process(handwriting, digits):
    Path("a.pickle").write_bytes(pickle.dumps((handwriting, digits[0][:3])))
    code = "import pickle; m, x = pickle.load(open('a.pickle', 'rb')); print(m.predict(x))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[7 2 1]\n"


def test_a_thick_digit_in_a_small_array_is_not_taken_for_a_blank(handwriting):
    images = np.concatenate([load_digits().images[:300], np.zeros((1, 8, 8))])
    assert [reading.row for reading in handwriting.read(images) if not reading.digits] == [301]
