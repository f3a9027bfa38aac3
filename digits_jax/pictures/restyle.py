"""Bringing any picture to a model's form. Training, evaluating and predicting all do it here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.errors import reading
from digits_jax.pictures import decoder
from digits_jax.pictures.blanks import are_blank
from digits_jax.pictures.files import PictureFiles
from digits_jax.pictures.pixels import Pixels, convert_to_shape
from digits_jax.pictures.style import ImageStyle, tones_of
from digits_jax.runtime.progress import Progress

# A file's path or content, a Pillow image, or an array (height, width, channels) from 0 to 255.
Picture = str | bytes | Image.Image | Pixels


class Crop(NamedTuple):
    """What a model is shown of one digit."""

    image: Pixels
    box: tuple[int, ...]  # Left, top, right and bottom, in the upright picture's pixels.
    line: int


def crops(picture: Picture, style: ImageStyle, page: int = 0) -> list[Crop]:
    """The digits on a `page` of a picture, in reading order, and each in the model's `style`.

    A picture that is like the training pictures is shown whole, as they were.
    """
    if isinstance(picture, np.ndarray):  # It may be opened three times, so it is converted once.
        picture = _as_image(picture)
    with _opened(picture, page) as image:
        size = decoder.upright_size(image)
        sizes = np.array([size], np.int32)
        if not style.ink or style.has_usual_size(sizes)[0]:
            whole = decoder.in_frame(image, (style.shape[1], style.shape[0]))
            (shown,), (usable,) = _shown_whole(whole[None], sizes, style)
            if usable:
                return [Crop(shown, (0, 0, *size), 0)]
    return _found_digits(picture, style, page)


def restyle_pictures(
    wholes: Pixels, pictures: PictureFiles, style: ImageStyle, progress: Progress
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
    images, usable = _shown_whole(wholes, pictures.sizes, style)
    unread, rows = np.zeros(len(images), bool), np.flatnonzero(~usable)
    if len(rows):
        images = images.copy()
    for done, row in enumerate(rows, 1):
        # A picture in a table is one image, as any row is, so its marks are all one digit.
        in_table = isinstance(pictures.sources[row], bytes)
        found = _found_digits(pictures.sources[row], style, single=in_table)
        if len(found) == 1:
            images[row] = found[0].image
        unread[row] = len(found) != 1 and not in_table
        progress("finding digits", done, len(rows))
    return images, unread


def restyle(images: Pixels, style: ImageStyle, progress: Progress) -> Pixels:
    """Arrays of one digit each, in the model's form. No image's result depends on the others.

    Those of the form's own size are untouched, unless their ground or contrast is unusual.
    """
    if not style.ink:
        return convert_to_shape(images, style.shape)
    if images.shape[1:3] != style.shape[:2]:
        return _redrawn(images, style, progress)
    shown, redone = _with_tones_corrected(convert_to_shape(images, style.shape), style)
    if len(odd := redone[~style.has_usual_mark(shown[redone])]):
        shown[odd] = one_digit_each(images[odd], style, progress)
    return shown


def one_digit_each(
    pictures: Sequence[Picture] | Pixels, style: ImageStyle, progress: Progress
) -> Any:
    """Each picture's marks, drawn as one digit in the form. Where there are none, it is blank."""
    assert style.ink
    images = np.empty((len(pictures), *style.shape), np.uint8)
    images[:] = style.ink.background
    for row, picture in enumerate(pictures):
        for crop in _found_digits(picture, style, single=True):
            images[row] = crop.image
        progress("finding digits", row + 1, len(pictures))
    return images


def _redrawn(images: Pixels, style: ImageStyle, progress: Progress) -> Pixels:
    """Arrays of another size, drawn again.

    A thick digit that fills a small image is taken for a blot or a frame, so that one is resized.
    """
    assert style.ink
    drawn = one_digit_each(images, style, progress)
    if max(images.shape[1:3]) > max(style.shape[:2]):
        return drawn
    missed = np.flatnonzero(tones_of(drawn).contrast == 0)
    tones = tones_of(images[missed])
    marked = tones.plain & ~are_blank(images[missed])
    side = round(max(images.shape[1:3]) / style.ink.size)
    top, left = (side - images.shape[1]) // 2, (side - images.shape[2]) // 2
    for row, background in zip(missed[marked], tones.background[marked], strict=True):
        padded = np.full((1, side, side, images.shape[3]), background, np.float32)
        padded[0, top : top + images.shape[1], left : left + images.shape[2]] = images[row]
        drawn[row] = style.in_usual_tones(convert_to_shape(padded, style.shape))[0].round()
    return drawn


def _shown_whole(
    wholes: Pixels, sizes: NDArray[np.int32], style: ImageStyle
) -> tuple[Pixels, NDArray[np.bool_]]:
    """Whole pictures in the form's channels and tones, and which of them can be shown so."""
    images = convert_to_shape(wholes, style.shape)
    if not style.ink:
        return images, ~_are_blank(images, sizes)
    usable = style.has_usual_size(sizes)
    if usable.any():
        images, _ = _with_tones_corrected(images, style)
        usable &= style.has_usual_tones(tones_of(images)) & style.has_usual_mark(images)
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


def _with_tones_corrected(images: Pixels, style: ImageStyle) -> tuple[Pixels, NDArray[np.intp]]:
    """The images with any unusual ground or contrast put right, and the rows that had one."""
    tones = tones_of(images)
    rows = np.flatnonzero(tones.plain & ~style.has_usual_tones(tones))
    if len(rows):
        images = images.copy()
        images[rows] = style.in_usual_tones(images[rows])
    return images, rows


def _found_digits(
    picture: Picture, style: ImageStyle, page: int = 0, *, single: bool = False
) -> list[Crop]:
    """The digits in a picture of ink, drawn again. A model of photographs finds none."""
    if not style.ink:
        return []
    from digits_jax.pictures.ink import digits, limits

    with _opened(picture, page) as image:
        width, height = decoder.upright_size(image)
        image = decoder.opaque(image, int(digits.WORKING_PIXELS**0.5 * 0.8))
        found = digits.find_digits(image, style.ink, style.shape, single=single)
    if not found and not single:
        with _opened(picture, page) as image:  # A JPEG was decoded at a fraction of its size.
            full_size = decoder.opaque(image, max(image.size))
            limits.refuse_missed_writing(full_size, style.ink, style.shape)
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
