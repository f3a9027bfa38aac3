"""What a source holds, before anything is trained on it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from digits_jax.data.dataset import Split
from digits_jax.data.duplicates import find_duplicates
from digits_jax.data.normalise import Source
from digits_jax.data.signatures import first_duplicate
from digits_jax.errors import DigitsError
from digits_jax.pictures.pixels import Pixels, convert_to_shape
from digits_jax.report.tables import Table

_SHEET_ROWS, _SHEET_COLUMNS, _CELL = 100, 16, 56


def tables(sources: Sequence[Source]) -> list[Table]:
    """The splits with their duplicates and overlap, and the balance of the classes.

    A second source is the test split, in place of the first one's own.
    """
    images: dict[str, Pixels] = {}
    stored: dict[str, np.ndarray] = {}
    counts = {}
    for source in sources:
        images |= {name: split.images for name, split in source.labelled.items()}
        images |= source.unlabelled
        stored |= {name: split.images for name, split in source.raw.items()}
        for name, split in source.labelled.items():
            counts[name] = Counter(source.class_names[label] for label in split.labels.tolist())
    splits = {name: Split(x, np.zeros(len(x), np.int32)) for name, x in images.items()}
    own = {name: split.signatures for name, split in splits.items()}
    known = {name: split.known_signatures() for name, split in splits.items()}
    rows = [
        (
            name + " (no labels)" * (name not in counts),
            f"{len(pixels):,}",
            " x ".join(map(str, pixels.shape[1:])),
            f"{float(stored[name].min()):.5g} to {float(stored[name].max()):.5g}",
            f"{np.sum(first_duplicate(own[name], own[name]) < np.arange(len(pixels))):,}",
            *(
                "-" if other == name else f"{find_duplicates(splits[name], known[other]).sum():,}"
                for other in images
                if len(images) > 1
            ),
        )
        for name, pixels in images.items()
    ]
    overlap = [f"also in {name}" for name in images if len(images) > 1]
    sizes = Table(("split", "images", "shape", "range, as stored", "duplicates", *overlap), rows)
    classes = dict.fromkeys(name for source in sources for name in source.class_names)
    balance = [
        (
            name,
            *(f"{count[name]:,} ({count[name] / count.total():.1%})" for count in counts.values()),
        )
        for name in classes
    ]
    return [sizes, Table(("class", *counts), balance)] if balance else [sizes]


def save_sheet(source: Source, path: Path) -> None:
    """A row of evenly spaced samples for each class of the first labelled split, as a PNG."""
    from PIL import Image, ImageDraw, ImageFont  # Only this command draws.

    rows: dict[str, Pixels] = {}
    for split in list(source.labelled.values())[:1]:
        for label in np.unique(split.labels)[:_SHEET_ROWS]:
            rows[source.class_names[label]] = split.images[
                _spaced(np.flatnonzero(split.labels == label))
            ]
    for name, images in source.unlabelled.items():
        rows[f"{name}, no labels"] = images[_spaced(np.arange(len(images)))]

    font, pitch = ImageFont.load_default(16), _CELL + 4
    margin = round(min(300, max(map(font.getlength, rows)))) + 24
    sheet = Image.new("RGB", (margin + _SHEET_COLUMNS * pitch, len(rows) * pitch + 4), "gainsboro")
    for row, (name, images) in enumerate(rows.items()):
        ImageDraw.Draw(sheet).text((12, row * pitch + 22), name, "black", font)
        scale = _CELL / max(images.shape[1:3])
        size = max(1, round(images.shape[2] * scale)), max(1, round(images.shape[1] * scale))
        for column, image in enumerate(
            convert_to_shape(images, (*images.shape[1:3], 3)).astype(np.uint8)
        ):
            cell = Image.fromarray(image).resize(size, Image.Resampling.BOX)
            sheet.paste(cell, (margin + column * pitch, row * pitch + 4))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        sheet.save(path, "PNG")
    except OSError as error:
        raise DigitsError(f"Can't write the sheet to {path}: {error.strerror}.") from error


def _spaced(rows: np.ndarray) -> np.ndarray:
    return rows[:: max(1, len(rows) // _SHEET_COLUMNS)][:_SHEET_COLUMNS]
