"""Bringing any picture to a model's form."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from digits_jax.data.blanks import are_blank
from digits_jax.data.form import Form
from digits_jax.data.pixels import Pixels, conformed
from digits_jax.data.readers import decoder, reading
from digits_jax.progress import Progress

Picture = str | Image.Image | Pixels  # An array is (height, width, channels), from 0 to 255.


class Crop(NamedTuple):
    """What a model is shown of one digit."""

    image: Pixels
    box: tuple[int, ...]  # Left, top, right and bottom, in the upright picture's pixels.
    line: int


def crops(picture: Picture, form: Form, *, single: bool = False) -> list[Crop]:
    """In reading order. A model of photographs is shown the whole picture."""
    from digits_jax.data.ink.digits import WORKING_PIXELS, find_digits  # SciPy is slow to import.

    frame = form.shape[1], form.shape[0]
    with _opened(picture) as image:
        width, height = decoder.upright_size(image)
        least = int(WORKING_PIXELS**0.5 * 0.8) if form.ink else 2 * max(frame)
        image = decoder.opaque(image, least)
        if not form.ink or image.size == frame:
            whole = conformed(decoder.fitted(image, frame)[None], form.shape)
            if not form.ink and _is_blank(image):
                return []
            if form.fits(whole):
                return [Crop(whole[0], (0, 0, width, height), 0)]
        assert form.ink
        found = find_digits(image, form.ink, form.shape, single=single)
    scale = width, height, width, height
    return [
        Crop(digit, tuple(np.multiply(box, scale).round().astype(int).tolist()), line)
        for digit, box, line in found
    ]


def one_digit_each(pictures: Sequence[Picture] | Pixels, form: Form, progress: Progress) -> Any:
    """An image for each picture. Where no digit is found, it is blank."""
    images = np.empty((len(pictures), *form.shape), np.uint8)
    images[:] = form.ink.ground if form.ink else 0
    for row, picture in enumerate(pictures):
        for crop in crops(picture, form, single=True):
            images[row] = crop.image
        progress("finding digits", row + 1, len(pictures))
    return images


def in_form(images: Pixels, form: Form, progress: Progress) -> Pixels:
    """Images of the form's own shape are untouched, unless they are inverted."""
    if images.shape[1:] != form.shape:
        return one_digit_each(images, form, progress) if form.ink else conformed(images, form.shape)
    if len(rows := form.inverted(images)):
        images = images.copy()
        images[rows] = one_digit_each(images[rows], form, progress)
    return images


def _is_blank(image: Image.Image) -> bool:
    return are_blank(decoder.as_pixels(image.resize((32, 32), Image.Resampling.BOX))[None])[0]


@contextmanager
def _opened(picture: Picture) -> Iterator[Image.Image]:
    if isinstance(picture, str):
        with reading(picture), decoder.opened(picture) as image:
            yield image
    elif isinstance(picture, Image.Image):
        with reading("the picture"):
            yield picture.copy()
    else:
        pixels = picture.round().clip(0, 255).astype(np.uint8)
        yield Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
