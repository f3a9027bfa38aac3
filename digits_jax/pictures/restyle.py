"""Restyling: making any picture or array look like a model's training images.

How those look is the model's *image style* (see `style.py`). Training, evaluating and predicting
all restyle their inputs here, so they always agree. An input is changed as little as possible:

1. If it already looks like the training images, the model is shown it whole.
2. If only its tones (its background and contrast) differ, it is repainted.
3. Otherwise its digits are found, and each is redrawn in the style (see `ink/`).

A model that was trained on photographs has a style with no ink. Its inputs are only resized, and
converted between grey and colour.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from digits_jax.errors import explain_read_errors
from digits_jax.pictures import decoder
from digits_jax.pictures.blanks import are_blank
from digits_jax.pictures.files import PictureFiles
from digits_jax.pictures.pixels import Pixels, convert_to_shape
from digits_jax.pictures.style import ImageStyle
from digits_jax.pictures.tones import measure_tones
from digits_jax.runtime.progress import Progress

# A file's path or content, a Pillow image, or an array (height, width, channels) from 0 to 255.
Picture = str | bytes | Image.Image | Pixels


class Crop(NamedTuple):
    """One digit that was cut out of a picture.

    Attributes:
        image: What the model is shown: the digit in the model's image style.
        box: Where the digit is: its left, top, right and bottom, in pixels of the upright picture.
        line: Which line of writing it is on, counted from 0 at the top.
    """

    image: Pixels
    box: tuple[int, ...]
    line: int


def crop_digits(picture: Picture, style: ImageStyle, page: int = 0) -> list[Crop]:
    """Cut the digits out of one picture, and bring each to a model's image style.

    A picture that looks like the training pictures is kept whole, as they were, and is one crop.

    Args:
        picture: The picture, which may hold any number of digits.
        style: The model's image style.
        page: Which page to read of a file that has several, counted from 0.

    Returns:
        The digits in reading order. The list is empty if there are none.

    Raises:
        DataError: If the picture can't be read, or its writing is too small or too dense.
    """
    if isinstance(picture, np.ndarray):  # It may be opened three times, so convert it only once.
        picture = _array_to_pillow(picture)
    with _open_any_picture(picture, page) as image:
        size = decoder.read_upright_size(image)
        sizes = np.array([size], np.int32)
        if not style.ink or style.has_usual_size(sizes)[0]:
            height, width, _ = style.shape
            whole = decoder.decode_to_size(image, (width, height))
            restyled, is_usable = _restyle_whole(whole[None], sizes, style)
            if is_usable[0]:
                return [Crop(restyled[0], box=(0, 0, *size), line=0)]
    return _find_and_redraw(picture, style, page)


def restyle_pictures(
    wholes: Pixels, pictures: PictureFiles, style: ImageStyle, progress: Progress
) -> tuple[Pixels, NDArray[np.bool_]]:
    """Restyle the pictures of a data set, each of which should hold one digit.

    The images are those that `crop_digits` gives, but pictures that can stay whole are handled
    together.

    Args:
        wholes: The whole pictures, decoded at the style's height and width.
        pictures: Their files and their own sizes.
        style: The model's image style.
        progress: A function that is told how many pictures have been searched for digits.

    Returns:
        An image for each picture, and for each whether it is *unread*: a file in which no digit or
        several digits were found. An unread picture's image is the whole picture.
    """
    images, is_usable = _restyle_whole(wholes, pictures.sizes, style)
    is_unread = np.zeros(len(images), bool)
    rows_to_search = np.flatnonzero(~is_usable)
    if len(rows_to_search):
        images = images.copy()
    for done, row in enumerate(rows_to_search, 1):
        source = pictures.sources[row]
        # A picture that is stored in a table is one example, like any other row of a table. So all
        # its ink is taken as one digit.
        is_in_table = isinstance(source, bytes)
        found = _find_and_redraw(source, style, single=is_in_table)
        if len(found) == 1:
            images[row] = found[0].image
        elif not is_in_table:
            is_unread[row] = True
        progress("finding digits", done, len(rows_to_search))
    return images, is_unread


def restyle(images: Pixels, style: ImageStyle, progress: Progress) -> Pixels:
    """Bring an array of images, each of one digit, to a model's image style.

    An image that has the style's height and width is left untouched, unless its background or
    contrast is unusual. No image's result depends on the other images.

    Args:
        images: An array of shape (images, height, width, channels), from 0 to 255.
        style: The model's image style.
        progress: A function that is told how many images have been redrawn.

    Returns:
        The images, each with the style's shape.
    """
    if not style.ink:
        return convert_to_shape(images, style.shape)
    if images.shape[1:3] != style.shape[:2]:
        return _restyle_from_another_size(images, style, progress)

    restyled, repainted_rows = _repaint_unusual(convert_to_shape(images, style.shape), style)
    # An image that had unusual tones is redrawn if its digit is unusual too.
    rows_to_redraw = repainted_rows[~style.has_usual_geometry(restyled[repainted_rows])]
    if len(rows_to_redraw):
        restyled[rows_to_redraw] = redraw_as_single_digits(images[rows_to_redraw], style, progress)
    return restyled


def redraw_as_single_digits(
    pictures: Sequence[Picture] | Pixels, style: ImageStyle, progress: Progress
) -> Any:
    """Redraw all the writing in each picture as a single digit, in a model's image style.

    Args:
        pictures: Pictures that hold one digit each.
        style: The model's image style, which must have ink.
        progress: A function that is told how many pictures are done.

    Returns:
        A uint8 array with an image for each picture. Where no writing was found, it is blank.
    """
    assert style.ink
    images = np.empty((len(pictures), *style.shape), np.uint8)
    images[:] = style.ink.background
    for row, picture in enumerate(pictures):
        found = _find_and_redraw(picture, style, single=True)
        if found:
            images[row] = found[0].image
        progress("finding digits", row + 1, len(pictures))
    return images


def _restyle_from_another_size(images: Pixels, style: ImageStyle, progress: Progress) -> Pixels:
    """Redraw images whose height or width is not the style's."""
    redrawn = redraw_as_single_digits(images, style, progress)
    if max(images.shape[1:3]) > max(style.shape[:2]):
        return redrawn

    # The search misses a thick digit that fills a small image, because it looks like a blot or a
    # frame. Such an image is resized instead.
    missed_rows = np.flatnonzero(measure_tones(redrawn).contrast == 0)
    tones = measure_tones(images[missed_rows])
    has_digit = tones.has_plain_background & ~are_blank(images[missed_rows])
    for row, background in zip(missed_rows[has_digit], tones.background[has_digit], strict=True):
        redrawn[row] = _pad_and_resize(images[row], background, style)
    return redrawn


def _pad_and_resize(image: Pixels, background: float, style: ImageStyle) -> Pixels:
    """Give a digit that fills its image the style's margin, and then its shape and its tones."""
    assert style.ink
    height, width, channels = image.shape
    side = round(max(height, width) / style.ink.size)
    top = (side - height) // 2
    left = (side - width) // 2
    padded = np.full((1, side, side, channels), background, np.float32)
    padded[0, top : top + height, left : left + width] = image
    return style.match_tones(convert_to_shape(padded, style.shape))[0].round()


def _restyle_whole(
    wholes: Pixels, sizes: NDArray[np.int32], style: ImageStyle
) -> tuple[Pixels, NDArray[np.bool_]]:
    """Give whole pictures the style's channels and tones, and tell for which that is enough."""
    images = convert_to_shape(wholes, style.shape)
    if not style.ink:
        return images, ~_are_blank_pictures(images, sizes)
    is_usable = style.has_usual_size(sizes)
    if is_usable.any():
        images, _ = _repaint_unusual(images, style)
        is_usable &= style.has_usual_tones(measure_tones(images))
        is_usable &= style.has_usual_geometry(images)
    return images, is_usable


def _are_blank_pictures(wholes: Pixels, sizes: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Tell which pictures are blank, ignoring the padding that decoding put around them."""
    count, frame_height, frame_width, _ = wholes.shape
    frame = (frame_width, frame_height)
    places = np.array([decoder.place_in_frame(size, frame) for size in sizes.tolist()])
    is_blank = np.zeros(count, bool)
    for place in np.unique(places, axis=0):  # Pictures with the same padding are tested together.
        left, top, width, height = place
        rows = np.flatnonzero((places == place).all(axis=1))
        is_blank[rows] = are_blank(wholes[rows, top : top + height, left : left + width])
    return is_blank


def _repaint_unusual(images: Pixels, style: ImageStyle) -> tuple[Pixels, NDArray[np.intp]]:
    """Repaint the images whose tones are unusual. Return all the images, and the rows repainted."""
    tones = measure_tones(images)
    rows = np.flatnonzero(tones.has_plain_background & ~style.has_usual_tones(tones))
    if len(rows):
        images = images.copy()
        images[rows] = style.match_tones(images[rows])
    return images, rows


def _find_and_redraw(
    picture: Picture, style: ImageStyle, page: int = 0, *, single: bool = False
) -> list[Crop]:
    """Find a picture's digits and redraw them. With `single`, all its writing is one digit."""
    if not style.ink:  # A digit can't be redrawn in the style of a photograph.
        return []
    # These import SciPy, which is slow to load, and most inputs never need them.
    from digits_jax.pictures.ink.digits import MIN_DECODED_SIDE, find_digits
    from digits_jax.pictures.ink.missed_writing import check_for_missed_writing

    with _open_any_picture(picture, page) as image:
        width, height = decoder.read_upright_size(image)
        image = decoder.load_upright_and_opaque(image, MIN_DECODED_SIDE)
        digits = find_digits(image, style.ink, style.shape, single=single)
    if not digits and not single:
        # Open the picture again, because a JPEG was decoded at a fraction of its size.
        with _open_any_picture(picture, page) as image:
            full_size = decoder.load_upright_and_opaque(image, max(image.size))
            check_for_missed_writing(full_size, style.ink, style.shape)

    found = []
    for digit in digits:
        box_in_pixels = np.multiply(digit.box, (width, height, width, height)).round().astype(int)
        found.append(Crop(digit.image, tuple(box_in_pixels.tolist()), digit.line))
    return found


@contextmanager
def _open_any_picture(picture: Picture, page: int = 0) -> Iterator[Image.Image]:
    """Open any kind of `Picture` for a `with` block, in which every error becomes a `DataError`."""
    with explain_read_errors(picture if isinstance(picture, str) else "the picture"):
        if isinstance(picture, str | bytes):
            with decoder.open_picture(picture) as image:
                image.seek(page)
                yield image
        elif isinstance(picture, Image.Image):
            yield decoder.copy_picture(picture)
        else:
            yield _array_to_pillow(picture)


def _array_to_pillow(array: Pixels) -> Image.Image:
    """Convert an array of shape (height, width, channels) to a Pillow image."""
    pixels = array.round().clip(0, 255).astype(np.uint8)
    if pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    return Image.fromarray(pixels)
