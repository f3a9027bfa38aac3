"""Bringing any picture to a model's form. Training, evaluating and predicting all do it here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.data.blanks import are_blank
from digits_jax.data.dataset import Pictures
from digits_jax.data.form import Form, tones_of
from digits_jax.data.pixels import Pixels, conformed
from digits_jax.data.readers import decoder, reading
from digits_jax.progress import Progress

# A file's path or content, a Pillow image, or an array (height, width, channels) from 0 to 255.
Picture = str | bytes | Image.Image | Pixels


class Crop(NamedTuple):
    """What a model is shown of one digit."""

    image: Pixels
    box: tuple[int, ...]  # Left, top, right and bottom, in the upright picture's pixels.
    line: int


def crops(picture: Picture, form: Form, page: int = 0) -> list[Crop]:
    """The digits on a `page` of a picture, in reading order, and each in the model's `form`.

    A picture that is like the training pictures is shown whole, as they were.
    """
    if isinstance(picture, np.ndarray):  # It may be opened three times, so it is converted once.
        picture = _as_image(picture)
    with _opened(picture, page) as image:
        size = decoder.upright_size(image)
        sizes = np.array([size], np.int32)
        if not form.ink or form.has_usual_size(sizes)[0]:
            whole = decoder.in_frame(image, (form.shape[1], form.shape[0]))
            (shown,), (usable,) = _shown_whole(whole[None], sizes, form)
            if usable:
                return [Crop(shown, (0, 0, *size), 0)]
    return _found_digits(picture, form, page)


def pictures_in_form(
    wholes: Pixels, pictures: Pictures, form: Form, progress: Progress
) -> tuple[Pixels, NDArray[np.bool_]]:
    """What `crops` gives for each of many pictures that should hold one digit each.

    Args:
        wholes: The pictures, decoded at the form's size.
        pictures: Their files and their own sizes.
        form: The model's form.
        progress: Is told how many pictures have been searched for digits.

    Returns:
        An image for each picture, and which of the pictures gave no digit or several.
    """
    images, usable = _shown_whole(wholes, pictures.sizes, form)
    unread, rows = np.zeros(len(images), bool), np.flatnonzero(~usable)
    if len(rows):
        images = images.copy()
    for done, row in enumerate(rows, 1):
        # A picture in a table is one image, as any row is, so its marks are all one digit.
        in_table = isinstance(pictures.sources[row], bytes)
        found = _found_digits(pictures.sources[row], form, single=in_table)
        if len(found) == 1:
            images[row] = found[0].image
        unread[row] = len(found) != 1 and not in_table
        progress("finding digits", done, len(rows))
    return images, unread


def in_form(images: Pixels, form: Form, progress: Progress) -> Pixels:
    """Arrays of one digit each, in the model's form. No image's result depends on the others.

    Those of the form's own size are untouched, unless their ground or contrast is unusual.
    """
    if not form.ink:
        return conformed(images, form.shape)
    if images.shape[1:3] != form.shape[:2]:
        return _redrawn(images, form, progress)
    shown, redone = _with_tones_corrected(conformed(images, form.shape), form)
    if len(odd := redone[~form.has_usual_mark(shown[redone])]):
        shown[odd] = one_digit_each(images[odd], form, progress)
    return shown


def one_digit_each(pictures: Sequence[Picture] | Pixels, form: Form, progress: Progress) -> Any:
    """Each picture's marks, drawn as one digit in the form. Where there are none, it is blank."""
    assert form.ink
    images = np.empty((len(pictures), *form.shape), np.uint8)
    images[:] = form.ink.ground
    for row, picture in enumerate(pictures):
        for crop in _found_digits(picture, form, single=True):
            images[row] = crop.image
        progress("finding digits", row + 1, len(pictures))
    return images


def _redrawn(images: Pixels, form: Form, progress: Progress) -> Pixels:
    """Arrays of another size, drawn again.

    A thick digit that fills a small image is taken for a blot or a frame, so that one is resized.
    """
    assert form.ink
    drawn = one_digit_each(images, form, progress)
    if max(images.shape[1:3]) > max(form.shape[:2]):
        return drawn
    missed = np.flatnonzero(tones_of(drawn).contrast == 0)
    tones = tones_of(images[missed])
    marked = tones.plain & ~are_blank(images[missed])
    side = round(max(images.shape[1:3]) / form.ink.size)
    top, left = (side - images.shape[1]) // 2, (side - images.shape[2]) // 2
    for row, ground in zip(missed[marked], tones.ground[marked], strict=True):
        padded = np.full((1, side, side, images.shape[3]), ground, np.float32)
        padded[0, top : top + images.shape[1], left : left + images.shape[2]] = images[row]
        drawn[row] = form.in_usual_tones(conformed(padded, form.shape))[0].round()
    return drawn


def _shown_whole(
    wholes: Pixels, sizes: NDArray[np.int32], form: Form
) -> tuple[Pixels, NDArray[np.bool_]]:
    """Whole pictures in the form's channels and tones, and which of them can be shown so."""
    images = conformed(wholes, form.shape)
    if not form.ink:
        return images, ~_are_blank(images, sizes)
    usable = form.has_usual_size(sizes)
    if usable.any():
        images, _ = _with_tones_corrected(images, form)
        usable &= form.has_usual_tones(tones_of(images)) & form.has_usual_mark(images)
    return images, usable


def _are_blank(wholes: Pixels, sizes: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Which pictures are blank. What fills the rest of their frame is not looked at."""
    frame, blank = (wholes.shape[2], wholes.shape[1]), np.zeros(len(wholes), bool)
    places = np.array([decoder.place_in_frame(size, frame) for size in sizes.tolist()])
    for place in np.unique(places, axis=0):
        left, top, width, height = place
        rows = np.flatnonzero((places == place).all(1))
        blank[rows] = are_blank(wholes[rows, top : top + height, left : left + width])
    return blank


def _with_tones_corrected(images: Pixels, form: Form) -> tuple[Pixels, NDArray[np.intp]]:
    """The images with any unusual ground or contrast put right, and the rows that had one."""
    tones = tones_of(images)
    rows = np.flatnonzero(tones.plain & ~form.has_usual_tones(tones))
    if len(rows):
        images = images.copy()
        images[rows] = form.in_usual_tones(images[rows])
    return images, rows


def _found_digits(
    picture: Picture, form: Form, page: int = 0, *, single: bool = False
) -> list[Crop]:
    """The digits in a picture of ink, drawn again. A model of photographs finds none."""
    if not form.ink:
        return []
    from digits_jax.data.ink import digits, limits  # SciPy is slow to import.

    with _opened(picture, page) as image:
        width, height = decoder.upright_size(image)
        image = decoder.opaque(image, int(digits.WORKING_PIXELS**0.5 * 0.8))
        found = digits.find_digits(image, form.ink, form.shape, single=single)
    if not found and not single:
        with _opened(picture, page) as image:  # A JPEG was decoded at a fraction of its size.
            full_size = decoder.opaque(image, max(image.size))
            limits.refuse_missed_writing(full_size, form.ink, form.shape)
    scale = width, height, width, height
    return [
        Crop(digit, tuple(np.multiply(box, scale).round().astype(int).tolist()), line)
        for digit, box, line in found
    ]


@contextmanager
def _opened(picture: Picture, page: int = 0) -> Iterator[Image.Image]:
    with reading(picture if isinstance(picture, str) else "the picture"):
        if isinstance(picture, str | bytes):
            with decoder.opened(picture) as image:
                image.seek(page)
                yield image
        elif isinstance(picture, Image.Image):
            yield decoder.copied(picture)
        else:
            yield _as_image(picture)


def _as_image(array: Pixels) -> Image.Image:
    pixels = array.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
