"""The bundled models read pictures as people really make and save them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageDraw, ImageOps
from scipy import ndimage

import digits_jax
from digits_jax.pictures.ink.morphology import apply_closing
from tests.pictures import photos
from tests.pictures.photos import NOISES, SCENES, picture, written


@pytest.fixture(scope="module")
def model():
    return digits_jax.load("handwriting")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_drawing(digit, rng):
    """Draw one MNIST digit in black at a random place on a white page."""
    return picture(SCENES["drawing"](written([[digit]], rng), rng))


@pytest.mark.parametrize("scene", SCENES)
def test_one_digit_and_several(scene, model, digits, rng):
    images, _ = digits
    singles = [picture(SCENES[scene](written([[image]], rng), rng)) for image in images[:4]]
    page = picture(SCENES[scene](written([images[:4], images[9:12]], rng, side=90), rng))
    assert model.predict([*singles, page]).tolist() == ["7", "2", "1", "0", "7210/906"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["handwriting", "street"])
def test_blanks_and_noise_hold_no_digit(name, rng):
    model = digits_jax.load(name)
    kinds = set(NOISES)
    if name == "street":
        kinds.remove("blurred")  # Blurred noise can't be told from a blurred photograph.
    blanks = [
        picture(NOISES[kind](rng, shape))
        for kind in sorted(kinds)
        for shape in ((64, 64), (480, 640))
    ]
    assert {(each.prediction, each.confidence) for each in model.read(blanks)} == {("", None)}
    assert_allclose(model.predict_proba(blanks), 0.1)


def test_blank_paper_holds_no_digit(model, rng):
    sheets = [
        picture(SCENES[scene](np.zeros((360, 480)), rng)) for scene in SCENES if scene != "desk"
    ]
    assert set(model.predict([*sheets, Image.new("L", (1, 1)), Image.new("RGBA", (50, 9))])) == {""}


def test_every_way_to_save_a_drawing(model, digits, rng):
    clean = make_drawing(digits[0][1], rng)
    grey = clean.convert("L")
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6  # This asks for a quarter turn clockwise.
    clean.rotate(90, expand=True).save("turned.jpg", exif=turned)
    clean.convert("P").save("palette.gif")
    clean.convert("CMYK").save("print.jpg")
    grey.convert("1", dither=Image.Dither.NONE).save("bits.bmp")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save("deep.png")
    for colour in ("black", "white"):
        clear = Image.new("RGBA", clean.size, colour)
        clear.putalpha(ImageOps.invert(grey))
        clear.save(f"{colour}.png")
    arrays = [np.asarray(clean), np.asarray(grey) / 255, np.asarray(Image.open("deep.png"))]
    (expected,) = model.read(clean)[0].digits
    readings = [*model.read("."), *(model.read(array)[0] for array in arrays)]
    assert [reading.prediction for reading in readings] == ["2"] * 10
    assert_allclose([reading.digits[0].box for reading in readings], [expected.box] * 10, atol=2)


def test_a_hairline_in_the_corner_of_a_large_canvas(model):
    canvas = Image.new("L", (4000, 3000), 255)
    ImageDraw.Draw(canvas).line([(3300, 2300), (3700, 2300), (3450, 2900)], 0, 2)
    canvas.save("large.jpg")
    (reading,) = model.read(Path("large.jpg"))
    (digit,) = reading.digits
    assert digit.label == "7"
    assert_allclose(digit.box, (3300, 2300, 3700, 2900), atol=8)


def test_the_pieces_of_a_digit_are_one_digit(model, digits, rng):
    ink = written([digits[0][[1, 3, 15]]], rng, side=120)
    top = np.flatnonzero(ink.any(axis=1))[0]
    ink[top + 30 : top + 35] = 0  # Cut through every digit.
    assert model.predict(picture(SCENES["drawing"](ink, rng))).tolist() == ["205"]


def test_images_in_the_training_style_are_untouched(model, digits):
    images = digits[0][:40]
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"{number}.png")
    assert_array_equal([each.digits[0].seen[..., 0] for each in model.read(images)], images)
    same = [
        (each.digits[0].seen[..., 0] == x).all()
        for each, x in zip(model.read("."), images, strict=True)
    ]
    assert np.mean(same) > 0.9  # The rest are unusual among MNIST's own, and are redrawn.


def test_arrays_in_another_style(model, digits):
    images, labels = digits[0][:60], digits[1][:60]
    assert np.mean(model.predict(255 - images) == labels) > 0.95
    assert np.mean(model.predict(images.repeat(2, 1).repeat(2, 2)) == labels) > 0.95
    page = np.hstack(images[:3]).repeat(3, 0).repeat(3, 1)
    assert model.predict([page, page]).tolist() == ["721", "721"]
    street = digits_jax.load("street")
    assert_array_equal(street.predict(images.reshape(60, -1)), street.predict(images))


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["mnist_knn", "mnist_dnn"])
def test_a_run_is_shown_pictures_in_its_own_image_style(recipe, digits, rng):
    images, labels = digits
    training = 255 - np.pad(images, ((0, 0), (4, 4), (4, 4)))
    config = digits_jax.load_config(recipe, {"preprocess.centre": "training_mean"})
    model = digits_jax.load(digits_jax.train(config, data=(training, labels)).workdir)
    readings = model.read([picture(SCENES["chalk"](written([[x]], rng), rng)) for x in images[:20]])
    assert np.mean([each.prediction for each in readings] == labels[:20].astype(str)) > 0.75
    seen = readings[0].digits[0].seen
    assert seen[0, 0] == 255
    assert np.ptp(np.argwhere(seen < 200), axis=0).max() == 19


def test_street_reads_a_crop_of_any_size(digits):
    crops = [
        picture(photos.paint((150, 60, 50), (240, 240, 230), photos.enlarge_digit(x, 90)))
        for x in digits[0][[0, 1, 2, 4]]
    ]
    assert digits_jax.load("street").predict(crops).tolist() == ["7", "2", "1", "4"]


def test_evaluate_reads_pictures_as_predict_does(digits, rng):
    for number, (image, label) in enumerate(zip(*(part[:12] for part in digits), strict=True)):
        Path("photos", str(label)).mkdir(parents=True, exist_ok=True)
        make_drawing(image, rng).save(f"photos/{label}/{number}.png")
    assert digits_jax.evaluate("handwriting", "photos")["accuracy"] > 0.9


@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 40), st.integers(0, 12))
def test_the_closing_matches_scipy(seed, height, width, half):
    grey = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    window = 2 * half + 1
    beyond = ndimage.grey_closing(np.pad(grey, half, "edge"), window, mode="nearest")
    assert_array_equal(apply_closing(grey, window), beyond[half:, half:][:height, :width])
    assert_array_equal(
        apply_closing(grey, window, tightly_cropped=True),
        ndimage.grey_closing(grey, window, mode="nearest"),
    )
