"""Decoding pictures to one size. It imports nothing of the package, so it starts fast as a script.

The script reads the arguments of `decoded` as JSON, and writes the pixels or fails with the reason.
"""

import base64
import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageStat

Picture = str | bytes  # A file's path, or its content.
Size = tuple[int, int]  # Width and height, as in Pillow.

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


def decoded(pictures: Sequence[Picture], size: Size, first_row: int) -> NDArray[np.uint8]:
    """With one channel if every picture is grey, and else three."""
    images = []
    for row, picture in enumerate(pictures, first_row):
        with named(picture, row), opened(picture) as image:
            pixels = fitted(opaque(image, 2 * max(size)), size)
        images.append(
            pixels[..., :1] if pixels.shape[2] > 1 and (pixels == pixels[..., :1]).all() else pixels
        )
    shape = max(image.shape for image in images)
    return np.stack([x if x.shape == shape else x.repeat(3, 2) for x in images])


@contextmanager
def named(picture: Picture, row: int) -> Iterator[None]:
    """Say which picture an error is about."""
    try:
        yield
    except Exception as error:
        name = picture if isinstance(picture, str) else f"the picture in row {row + 1}"
        raise ValueError(f"{name}: {error}") from error


def opened(picture: Picture) -> Image.Image:
    try:
        return Image.open(
            picture if isinstance(picture, str) else io.BytesIO(picture), "r", _FORMATS
        )
    except Image.UnidentifiedImageError:
        raise ValueError(f"it is none of {', '.join(_FORMATS)}.") from None


def upright_size(picture: Image.Image) -> Size:
    turned = picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return picture.size[::-1] if turned else picture.size


def opaque(picture: Image.Image, least_side: int) -> Image.Image:
    """Upright, in 8-bit grey or colour, and on a ground that its ink shows against."""
    picture.draft(None, (least_side,) * 2)  # A large JPEG decodes at a fraction of its size.
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode == "F" or (picture.mode, picture.format) == ("I", "TIFF"):
        raise ValueError("its pixels have 32 bits, and no known scale. Save it with 8 or 16.")
    if picture.mode.startswith("I"):
        return Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    if not picture.has_transparency_data:
        return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")
    picture = picture.convert("RGBA")
    opacity = picture.getchannel("A")
    pale = opacity.getbbox() and ImageStat.Stat(picture.convert("L"), opacity).extrema[0][0] > 127
    ground = Image.new("RGB", picture.size, "black" if pale else "white")
    ground.paste(picture, mask=opacity)
    return ground


def as_pixels(picture: Image.Image) -> NDArray[np.uint8]:
    """(height, width, channels), for grey too."""
    return np.atleast_3d(np.asarray(picture))


def fitted(picture: Image.Image, size: Size) -> NDArray[np.uint8]:
    """Its proportions are kept, and the rest is filled with the colour of its border."""
    if picture.size == size:
        return as_pixels(picture)
    scale = min(size[0] / picture.width, size[1] / picture.height)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    inner = as_pixels(picture.resize((width, height), Image.Resampling.BILINEAR))
    border = np.sort(np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]]), axis=0)
    fitted = np.full((size[1], size[0], *inner.shape[2:]), border[len(border) // 2])
    top, left = (size[1] - height) // 2, (size[0] - width) // 2
    fitted[top : top + height, left : left + width] = inner
    return fitted


if __name__ == "__main__":
    given, contents, (width, height), row = json.load(sys.stdin)
    try:
        pictures = list(map(base64.b64decode, given)) if contents else given
        sys.stdout.buffer.write(decoded(pictures, (width, height), row).data)
    except ValueError as error:
        sys.exit(str(error))
