"""Showing what a data source holds before anything is trained on it, for `digits-jax inspect`.

A source is a data set as it was read from the user's files. It has one or more splits, such as
"train" and "test". It is shown as two tables, and as a picture of sample images. If its labels are
strings, line_inspection.py shows it instead.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from digits_jax.data.dataset import Split
from digits_jax.data.duplicates import find_duplicates
from digits_jax.data.normalise import Source
from digits_jax.data.signatures import find_first_duplicate
from digits_jax.errors import DigitsError
from digits_jax.pictures.pixels import Pixels
from digits_jax.report.image_grid import convert_to_rgb, make_image_grid
from digits_jax.report.tables import EMPTY_CELL, Table

_MAX_CLASSES_SHOWN = 100
_SAMPLES_PER_ROW = 16
_LIGHT_GREY = 220

# The layout of the picture of samples, in pixels.
_SAMPLE_SIZE = 56
_GAP = 4
_CELL_SIZE = _SAMPLE_SIZE + _GAP
_FONT_SIZE = 16
_MAX_NAME_WIDTH = 300
_NAME_MARGIN = 12  # The space on each side of a row's name.
_NAME_TOP = 22  # This centres a name's height on its row.


def make_tables(sources: Sequence[Source]) -> list[Table]:
    """Describe a source's splits, and how many images of each class they have.

    Args:
        sources: The source and, if `data.test_source` is set, that source's test split.

    Returns:
        A table of the splits and, if there are any labels, a table of the classes.
    """
    split_table = _make_split_table(sources)
    balance_table = _make_class_balance_table(sources)
    return [split_table, balance_table] if balance_table.rows else [split_table]


def _make_split_table(sources: Sequence[Source]) -> Table:
    """Tabulate each split's size, image shape, range of pixel values and duplicate images."""
    images_by_split: dict[str, Pixels] = {}
    stored_images: dict[str, np.ndarray] = {}
    labelled_names: set[str] = set()
    for source in sources:
        images_by_split |= {name: split.images for name, split in source.labelled.items()}
        images_by_split |= source.unlabelled
        stored_images |= {name: split.images for name, split in source.raw.items()}
        labelled_names.update(source.labelled)

    # Finding duplicates needs a `Split` but ignores its classes, so these all have the class 0.
    splits = {
        name: Split(images, np.zeros(len(images), np.int32))
        for name, images in images_by_split.items()
    }
    duplicates = count_duplicates(splits)
    rows = []
    for (name, images), cells in zip(images_by_split.items(), duplicates.rows, strict=True):
        stored = stored_images[name]
        row = (
            name if name in labelled_names else f"{name} (no labels)",
            f"{len(images):,}",
            " x ".join(str(size) for size in images.shape[1:]),
            f"{float(stored.min()):.5g} to {float(stored.max()):.5g}",
        )
        rows.append((*row, *cells))
    return Table(("split", "images", "shape", "range, as stored", *duplicates.header), rows)


def count_duplicates(splits: Mapping[str, Split]) -> Table:
    """Count the images that each split repeats, and those that it shares with each other split.

    Args:
        splits: The splits, by name.

    Returns:
        The last columns for a table that has a row for each split.
    """
    header = ["duplicates"]
    rows = {name: [f"{_count_duplicates_within(split):,}"] for name, split in splits.items()}
    if len(splits) > 1:
        for other_name in splits:
            header.append(f"also in {other_name}")
            for name, cell in _make_overlap_column(splits, other_name).items():
                rows[name].append(cell)
    return Table(header, list(rows.values()))


def _count_duplicates_within(split: Split) -> int:
    """Count the images that repeat an earlier image of the same split."""
    # A signature is a short summary of an image, by which its duplicates can be found quickly.
    first_rows = find_first_duplicate(split.signatures, split.signatures)
    return int(np.sum(first_rows < np.arange(len(split))))


def _make_overlap_column(splits: Mapping[str, Split], other_name: str) -> dict[str, str]:
    """Write, for each split, how many of its images are also in the split `other_name`."""
    other_signatures = splits[other_name].known_signatures()
    column = {}
    for name, split in splits.items():
        if name == other_name:
            column[name] = EMPTY_CELL
        else:
            column[name] = f"{find_duplicates(split, other_signatures).sum():,}"
    return column


def _make_class_balance_table(sources: Sequence[Source]) -> Table:
    """Tabulate how many images of each class each labelled split has."""
    class_names: list[str] = []
    counts_by_split = {}
    for source in sources:
        class_names.extend(source.class_names)
        for name, split in source.labelled.items():
            labels = split.labels.tolist()
            counts_by_split[name] = Counter(source.class_names[label] for label in labels)
    return make_count_table("class", {name: name for name in class_names}, counts_by_split)


def make_count_table(
    heading: str, row_names: Mapping[Any, str], counts_by_split: Mapping[str, Counter[Any]]
) -> Table:
    """Tabulate how often each split has each of some things, such as classes or characters.

    Args:
        heading: The heading of the first column.
        row_names: For each thing, in order, the name of its row.
        counts_by_split: Each split's counts of the things.

    Returns:
        A table with a column for each split, whose cells have a count and its share of the column.
    """
    rows = []
    for thing, name in row_names.items():
        cells = []
        for counts in counts_by_split.values():
            count = counts[thing]
            cells.append(f"{count:,} ({count / max(1, counts.total()):.1%})")
        rows.append((name, *cells))
    return Table((heading, *counts_by_split), rows)


def save_sample_grid(source: Source, path: Path) -> None:
    """Save a picture of sample images, with a named row for each class.

    The samples come from the first labelled split. Each split with no labels also gets a row.

    Args:
        source: The data to show.
        path: The PNG file to write. Its folder is created if necessary.

    Raises:
        DigitsError: The file can't be written.
    """
    png = io.BytesIO()
    _draw_sheet(_choose_samples(source)).save(png, "PNG")
    save_sheet(png.getvalue(), path)


def save_sheet(png: bytes, path: Path) -> None:
    """Write a picture of samples to a file.

    Args:
        png: The content of the file.
        path: The PNG file to write. Its folder is created if necessary.

    Raises:
        DigitsError: The file can't be written.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png)
    except OSError as error:
        raise DigitsError(f"Can't write the sheet to {path}: {error.strerror}.") from error


def _choose_samples(source: Source) -> dict[str, Pixels]:
    """Choose the images of each row of the picture, by the row's name."""
    samples: dict[str, Pixels] = {}
    if source.labelled:
        split = next(iter(source.labelled.values()))
        for label in np.unique(split.labels)[:_MAX_CLASSES_SHOWN]:
            indices = np.flatnonzero(split.labels == label)
            samples[source.class_names[label]] = split.images[_choose_evenly(indices)]
    for name, images in source.unlabelled.items():
        samples[f"{name}, no labels"] = images[_choose_evenly(np.arange(len(images)))]
    return samples


def _choose_evenly(indices: np.ndarray) -> np.ndarray:
    """Choose enough of the indices to fill a row, evenly spaced among them all."""
    stride = max(1, len(indices) // _SAMPLES_PER_ROW)
    return indices[::stride][:_SAMPLES_PER_ROW]


def _draw_sheet(samples: Mapping[str, Pixels]) -> Image.Image:
    """Draw rows of images, each with its name on the left."""
    from PIL import ImageDraw, ImageFont  # These are slow to import, and only `inspect` needs them.

    rows = [_resize_samples(images) for images in samples.values()]
    grid = make_image_grid(rows, _CELL_SIZE, _CELL_SIZE, _LIGHT_GREY)

    font = ImageFont.load_default(_FONT_SIZE)
    widest_name = max(font.getlength(name) for name in samples)
    grid_left = round(min(_MAX_NAME_WIDTH, widest_name)) + 2 * _NAME_MARGIN
    width = grid_left + _SAMPLES_PER_ROW * _CELL_SIZE
    height = _GAP + len(rows) * _CELL_SIZE
    sheet = Image.new("RGB", (width, height), (_LIGHT_GREY, _LIGHT_GREY, _LIGHT_GREY))
    pen = ImageDraw.Draw(sheet)
    for row, name in enumerate(samples):
        pen.text((_NAME_MARGIN, row * _CELL_SIZE + _NAME_TOP), name, "black", font)
    sheet.paste(Image.fromarray(grid), (grid_left, _GAP))
    return sheet


def _resize_samples(images: Pixels) -> np.ndarray:
    """Resize images to fit the picture's cells, and keep their proportions."""
    _, height, width, _ = images.shape
    scale = _SAMPLE_SIZE / max(height, width)
    new_width = max(1, round(width * scale))
    new_height = max(1, round(height * scale))
    resized = [
        Image.fromarray(image).resize((new_width, new_height), Image.Resampling.BOX)
        for image in convert_to_rgb(images)
    ]
    return np.array(resized)
