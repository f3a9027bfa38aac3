"""Decoding pictures to one size. It imports nothing of the package, so it starts fast as a script.

The script reads the arguments of `decoded` as JSON, and writes the sizes and then the pixels. If it
fails, it gives the reason.
"""

import base64
import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageSequence, ImageStat

Picture = str | bytes  # A file's path, or its content.
Size = tuple[int, int]  # Width and height, as in Pillow.

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "PCX", "TGA")
# What each value of EXIF's orientation asks for. From 5 on, width and height are exchanged.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_MOST_PAGES = 10_000


def decoded(
    pictures: Sequence[Picture], size: Size, first_row: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The pictures at `size`, in one channel if all are grey or else three, and their sizes."""
    images, sizes = [], []
    for row, picture in enumerate(pictures, first_row):
        with named(picture, row), opened(picture) as image:
            if (count := len(pages(image))) > 1:
                raise ValueError(f"it has {count} pages. Save each as a picture of its own.")
            sizes.append(upright_size(image))
            pixels = in_frame(image, size)
        images.append(
            pixels[..., :1] if pixels.shape[2] > 1 and (pixels == pixels[..., :1]).all() else pixels
        )
    shape = max(image.shape for image in images)
    images = [x if x.shape == shape else x.repeat(3, 2) for x in images]
    return np.stack(images), np.array(sizes, np.int32)


def in_frame(picture: Image.Image, size: Size) -> NDArray[np.uint8]:
    """A whole picture, upright and opaque, at `size`."""
    return fitted(opaque(picture, 2 * max(size)), size)


@contextmanager
def named(picture: Picture, row: int) -> Iterator[None]:
    """Say which picture an error is about."""
    try:
        yield
    except Exception as error:
        name = picture if isinstance(picture, str) else f"the picture in row {row + 1}"
        raise ValueError(f"{name}: {error}") from error


@contextmanager
def opened(picture: Picture) -> Iterator[Image.Image]:
    """A picture that is not decoded yet. Pillow gets no path, as it then misreads a turned TIFF."""
    with Path(picture).open("rb") if isinstance(picture, str) else io.BytesIO(picture) as file:
        try:
            image = Image.open(file, "r", _FORMATS)
        except Image.UnidentifiedImageError:
            raise ValueError(f"it is none of {', '.join(_FORMATS)}.") from None
        yield image


def copied(picture: Image.Image) -> Image.Image:
    """A decoded copy of a user's own Pillow image. As in `opened`, Pillow is shown no path."""
    if not isinstance(picture, ImageFile.ImageFile) or picture.format != "TIFF":
        return picture.copy()
    path, picture.filename = picture.filename, ""
    try:
        return picture.copy()
    finally:
        picture.filename = path


def pages(picture: Image.Image) -> list[int]:
    """The numbers of a file's pages or frames, from 0. A preview of another page is left out."""
    if picture.format == "MPO" or not getattr(picture, "is_animated", False):  # MPO is a phone's.
        return [0]
    found = []
    for number, frame in enumerate(ImageSequence.Iterator(picture)):
        if number == _MOST_PAGES:
            raise ValueError(f"it has more pages than the limit of {_MOST_PAGES:,}.")
        if not (number and frame.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1):
            found.append(number)
    picture.seek(0)
    return found


def upright_size(picture: Image.Image) -> Size:
    """The size once EXIF's turn is made. For a TIFF, Pillow already gives that."""
    turned = picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return picture.size[::-1] if turned and picture.format != "TIFF" else picture.size


def opaque(picture: Image.Image, least_side: int) -> Image.Image:
    """Upright, in 8-bit grey or colour, and on a ground that its ink shows against."""
    if picture.mode == "F" or (picture.mode, picture.format) == ("I", "TIFF"):
        raise ValueError("its pixels have 32 bits, and no known scale. Save it with 8 or 16.")
    picture.draft(None, (least_side,) * 2)  # A large JPEG decodes at a fraction of its size.
    picture.load()  # This turns a TIFF, and removes its orientation.
    # Pillow's `exif_transpose` also writes the tags back, and fails if any of them is malformed.
    if (turn := _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        picture = picture.transpose(turn)
    if picture.mode.startswith("I"):
        return Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    if not picture.has_transparency_data:
        return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")
    picture = picture.convert("RGBA")
    opacity = picture.getchannel("A")
    pale = opacity.getbbox() and ImageStat.Stat(picture.convert("L"), opacity).extrema[0][0] > 127
    background = Image.new("RGB", picture.size, "black" if pale else "white")
    background.paste(picture, mask=opacity)
    return background


def as_pixels(picture: Image.Image) -> NDArray[np.uint8]:
    """(height, width, channels), for grey too."""
    return np.atleast_3d(np.asarray(picture))


def place_in_frame(own: Size, frame: Size) -> tuple[int, int, int, int]:
    """The left, top, width and height of a picture of size `own`, once it is fitted to `frame`."""
    scale = min(frame[0] / own[0], frame[1] / own[1])
    width, height = (max(1, round(side * scale)) for side in own)
    return (frame[0] - width) // 2, (frame[1] - height) // 2, width, height


def fitted(picture: Image.Image, size: Size) -> NDArray[np.uint8]:
    """Its proportions are kept, and the rest is filled with the colour of its border."""
    if picture.size == size:
        return as_pixels(picture)
    left, top, width, height = place_in_frame(picture.size, size)
    inner = as_pixels(picture.resize((width, height), Image.Resampling.BILINEAR))
    border = np.sort(np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]]), axis=0)
    fitted = np.full((size[1], size[0], *inner.shape[2:]), border[len(border) // 2])
    fitted[top : top + height, left : left + width] = inner
    return fitted


if __name__ == "__main__":
    given, contents, (width, height), row = json.load(sys.stdin)
    try:
        pictures = list(map(base64.b64decode, given)) if contents else given
        pixels, sizes = decoded(pictures, (width, height), row)
        sys.stdout.buffer.writelines([sizes.data, pixels.data])
    except ValueError as error:
        sys.exit(str(error))
