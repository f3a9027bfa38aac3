"""Opening picture files, and decoding them to arrays of one size.

Decoding also makes a picture *upright* and *opaque*. A camera often stores a photo on its side, and
says how to turn it in the file's EXIF tags, which are its metadata. A drawing often has a
transparent background, which is replaced by white or black.

This file is also run as a script, so that several processes can decode at once (see
`data/readers/pictures.py`). To start quickly, it must import nothing from this package.
"""

import base64
import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageSequence, ImageStat

Picture = str | bytes  # A file's path, or its content.
Size = tuple[int, int]  # Width and height, in the order that Pillow uses.

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "PCX", "TGA")
_MAX_PAGES = 10_000

# How to make a picture upright, for each value of its EXIF orientation tag. 1 means it is upright.
_TURN_FOR_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)  # Their turns exchange the width and the height.

_PREVIEW_BIT = 1  # In a TIFF page's NewSubfileType tag, this bit says that it is only a preview.
_16_BIT_LEVELS_PER_8_BIT_LEVEL = 257  # 65,535 / 255.
_MID_GREY = 127  # Ink is pale if all of it is brighter than this.


def decode_pictures(
    pictures: Sequence[Picture], size: Size, first_row: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Decode pictures into one array, with each fitted to the same size.

    Args:
        pictures: The path or the content of each file.
        size: The width and height to fit them to.
        first_row: The first picture's row in its table, counted from 0. It is used in errors.

    Returns:
        The images, of shape (pictures, height, width, channels), and each picture's own upright
        width and height. There is one channel if every picture is grey, and otherwise three.

    Raises:
        ValueError: If a picture can't be read, or has several pages. The message names it.
    """
    images = []
    sizes = []
    for row, picture in enumerate(pictures, first_row):
        with name_picture_in_errors(picture, row), open_picture(picture) as image:
            refuse_several_pages(image)
            sizes.append(read_upright_size(image))
            pixels = decode_to_size(image, size)
        images.append(drop_equal_channels(pixels))

    if any(pixels.shape[2] == 3 for pixels in images):
        images = [pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2) for pixels in images]
    return np.stack(images), np.array(sizes, np.int32)


def decode_to_size(picture: Image.Image, size: Size) -> NDArray[np.uint8]:
    """Decode one whole picture, upright and opaque, and fit it to a size.

    The picture keeps its proportions. Any space that is left is filled with its border's colour.

    Args:
        picture: An open picture.
        size: The width and height to fit it to.

    Returns:
        An array of shape (height, width, channels), with one channel or three.
    """
    # Decoding at twice the final size or more leaves enough detail for a smooth resize.
    picture = load_upright_and_opaque(picture, min_side=2 * max(size))
    if picture.size == size:
        return as_pixels(picture)

    left, top, width, height = place_in_frame(picture.size, size)
    resized = as_pixels(picture.resize((width, height), Image.Resampling.BILINEAR))
    border = np.sort(get_border(resized), axis=0)
    median_colour = border[len(border) // 2]
    frame_width, frame_height = size
    frame = np.full((frame_height, frame_width, resized.shape[2]), median_colour)
    frame[top : top + height, left : left + width] = resized
    return frame


def place_in_frame(size: Size, frame: Size) -> tuple[int, int, int, int]:
    """Work out where a picture lies once it is scaled to fit in a frame, and centred there.

    Args:
        size: The picture's own width and height.
        frame: The width and height that it must fit in.

    Returns:
        Its left, top, width and height in the frame.
    """
    own_width, own_height = size
    frame_width, frame_height = frame
    scale = min(frame_width / own_width, frame_height / own_height)
    width = max(1, round(own_width * scale))
    height = max(1, round(own_height * scale))
    return (frame_width - width) // 2, (frame_height - height) // 2, width, height


@contextmanager
def name_picture_in_errors(picture: Picture, row: int) -> Iterator[None]:
    """Add a picture's name to any error that is raised in a `with` block.

    Args:
        picture: The picture's path, or its content if it is stored in a table.
        row: Its row in the table, counted from 0. This names a picture that has no path.

    Raises:
        ValueError: In place of whatever the block raised.
    """
    try:
        yield
    except Exception as error:
        name = picture if isinstance(picture, str) else f"the picture in row {row + 1}"
        raise ValueError(f"{name}: {error}") from error


@contextmanager
def open_picture(picture: Picture) -> Iterator[Image.Image]:
    """Open a picture file for a `with` block.

    Args:
        picture: The file's path or its content.

    Yields:
        The picture. Its size and tags have been read, but its pixels are not decoded yet.

    Raises:
        ValueError: If the file is in none of the supported formats.
    """
    # Pillow is given an open file, because with a path it misreads a TIFF that must be turned.
    with Path(picture).open("rb") if isinstance(picture, str) else io.BytesIO(picture) as file:
        try:
            image = Image.open(file, "r", _FORMATS)
        except Image.UnidentifiedImageError:
            raise ValueError(f"it is none of {', '.join(_FORMATS)}.") from None
        yield image


def copy_picture(picture: Image.Image) -> Image.Image:
    """Copy a picture that the user opened with Pillow, so that working on it can't change theirs.

    Args:
        picture: The user's picture.

    Returns:
        A decoded copy.
    """
    if not isinstance(picture, ImageFile.ImageFile) or picture.format != "TIFF":
        return picture.copy()
    # Pillow misreads a TIFF that must be turned if it knows the path, so hide that for a moment.
    path = picture.filename
    picture.filename = ""
    try:
        return picture.copy()
    finally:
        picture.filename = path


def list_pages(picture: Image.Image) -> list[int]:
    """List the pages of a picture file, or the frames of an animation.

    Args:
        picture: An open picture.

    Returns:
        The page numbers, counted from 0. A page that is only a preview of another is left out.

    Raises:
        ValueError: If there are more than 10,000 pages.
    """
    # MPO is a kind of JPEG that phones write. Its other frames belong to the same photo.
    if picture.format == "MPO" or not getattr(picture, "is_animated", False):
        return [0]
    numbers = []
    for number, page in enumerate(ImageSequence.Iterator(picture)):
        if number == _MAX_PAGES:
            raise ValueError(f"it has more pages than the limit of {_MAX_PAGES:,}.")
        if number == 0 or not _is_preview(page):
            numbers.append(number)
    picture.seek(0)
    return numbers


def refuse_several_pages(picture: Image.Image) -> None:
    """Check that a picture has one page, since a data set has only one label for it.

    Args:
        picture: An open picture.

    Raises:
        ValueError: If it has more.
    """
    page_count = len(list_pages(picture))
    if page_count > 1:
        raise ValueError(f"it has {page_count} pages. Save each as a picture of its own.")


def read_upright_size(picture: Image.Image) -> Size:
    """Find the size that a picture will have once it is upright.

    Args:
        picture: An open picture.

    Returns:
        Its upright width and height.
    """
    width, height = picture.size
    # For a TIFF, Pillow already gives the upright size.
    if _read_orientation(picture) in _SIDEWAYS_ORIENTATIONS and picture.format != "TIFF":
        return height, width
    return width, height


def load_upright_and_opaque(picture: Image.Image, min_side: int) -> Image.Image:
    """Decode a picture's pixels, turn it upright and remove any transparency.

    Args:
        picture: An open picture.
        min_side: To save time, a large JPEG is decoded at a fraction of its size. Neither side is
            shrunk below this many pixels.

    Returns:
        The picture in 8-bit grey (Pillow's mode "L") or 8-bit colour ("RGB").

    Raises:
        ValueError: If its pixels have 32 bits, since nothing then says which value is white.
    """
    # In Pillow's modes, "F" is floating point, and those that start with "I" are wide integers.
    if picture.mode == "F" or (picture.mode == "I" and picture.format == "TIFF"):
        raise ValueError("its pixels have 32 bits, and no known scale. Save it with 8 or 16.")
    picture.draft(None, (min_side, min_side))
    picture.load()  # This turns a TIFF upright, and removes its orientation tag.

    # Pillow's `exif_transpose` would also write the tags back, and fail if any is malformed.
    turn = _TURN_FOR_ORIENTATION.get(_read_orientation(picture))
    if turn is not None:
        picture = picture.transpose(turn)

    if picture.mode.startswith("I"):
        levels = np.asarray(picture) / _16_BIT_LEVELS_PER_8_BIT_LEVEL
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        return _add_background(picture.convert("RGBA"))
    if picture.mode in ("L", "RGB"):
        return picture
    return picture.convert("RGB")


def as_pixels(picture: Image.Image) -> NDArray[np.uint8]:
    """Convert a Pillow picture to an array.

    Args:
        picture: A picture in 8-bit grey or colour.

    Returns:
        An array of shape (height, width, channels). A grey picture has one channel.
    """
    return np.atleast_3d(np.asarray(picture))


def drop_equal_channels(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Keep only one channel of a colour image whose red, green and blue are the same.

    Args:
        pixels: An array of shape (height, width, channels).

    Returns:
        The same array, or its first channel.
    """
    first_channel = pixels[..., :1]
    if pixels.shape[2] > 1 and (pixels == first_channel).all():
        return first_channel
    return pixels


def get_border(pixels: NDArray[Any]) -> NDArray[Any]:
    """Collect the pixels along the four edges of an image, or of each of many images.

    Args:
        pixels: An array whose last three axes are height, width and channels.

    Returns:
        An array whose last two axes are the border's pixels and their channels.
    """
    top = pixels[..., 0, :, :]
    bottom = pixels[..., -1, :, :]
    left = pixels[..., :, 0, :]
    right = pixels[..., :, -1, :]
    return np.concatenate([top, bottom, left, right], axis=-2)


def _read_orientation(picture: Image.Image) -> int:
    """Read the EXIF orientation tag. A picture without one is upright, which is 1."""
    return picture.getexif().get(ExifTags.Base.Orientation, 1)


def _is_preview(page: Image.Image) -> bool:
    """Tell whether a page of a TIFF is only a small version of another page."""
    return bool(page.getexif().get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_BIT)


def _add_background(picture: Image.Image) -> Image.Image:
    """Lay a transparent picture on white, or on black if its ink is too pale to show on white."""
    opacity = picture.getchannel("A")
    colour = "white"
    is_anything_visible = opacity.getbbox() is not None
    if is_anything_visible:
        darkest_ink, _ = ImageStat.Stat(picture.convert("L"), opacity).extrema[0]
        if darkest_ink > _MID_GREY:
            colour = "black"
    background = Image.new("RGB", picture.size, colour)
    background.paste(picture, mask=opacity)
    return background


def _run_as_script() -> None:
    """Decode the pictures that standard input asks for, and write them to standard output.

    The input is a JSON list of four items: the pictures, whether they are contents in base64 and
    not paths, the size, and the first row. The output is the raw bytes of the sizes and then of
    the images. If a picture can't be read, the script fails and gives the reason on standard error.
    """
    pictures, are_contents, (width, height), first_row = json.load(sys.stdin)
    try:
        if are_contents:
            pictures = [base64.b64decode(content) for content in pictures]
        images, sizes = decode_pictures(pictures, (width, height), first_row)
        sys.stdout.buffer.writelines([sizes.data, images.data])
    except ValueError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _run_as_script()
