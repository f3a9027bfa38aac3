"""What `digits-jax inspect` shows of a source whose labels are strings.

inspection.py does the same for a source whose labels are classes.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from digits_jax.data.dataset import Split
from digits_jax.data.normalise import Source
from digits_jax.data.strings import Strings
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.text_lines import Lines, measure_widths
from digits_jax.report import inspection
from digits_jax.report.tables import EMPTY_CELL, Table
from digits_jax.report.visible_text import make_visible, name_character

_SAMPLES_SHOWN = 48
_SHEET_WIDTH = 8  # In inches.


def make_tables(sources: Sequence[Source]) -> list[Table]:
    """Describe a source's splits, its alphabet, and the lengths of its labels.

    Args:
        sources: The source and, if `data.test_source` is set, that source's test split.

    Returns:
        Those three tables, without any that has no rows.
    """
    lines_by_split: dict[str, Lines] = {}
    labels_by_split: dict[str, Strings] = {}
    for source in sources:
        lines_by_split |= {name: split.images for name, split in source.labelled.items()}
        lines_by_split |= source.unlabelled
        labels_by_split |= {name: split.labels for name, split in source.labelled.items()}

    characters = {name: Counter("".join(labels)) for name, labels in labels_by_split.items()}
    alphabet = {each: name_character(each) for each in sorted(set().union(*characters.values()))}
    lengths = {name: Counter(map(len, labels)) for name, labels in labels_by_split.items()}
    length_names = {each: str(each) for each in sorted(set().union(*lengths.values()))}
    tables = [
        _make_split_table(lines_by_split, labels_by_split),
        inspection.make_count_table("character", alphabet, characters),
        inspection.make_count_table("label length", length_names, lengths),
    ]
    return [table for table in tables if table.rows]


def save_sample_grid(source: Source, path: Path) -> None:
    """Save a picture of sample lines from every split, each above its label.

    Args:
        source: The data to show.
        path: The PNG file to write. Its folder is created if necessary.

    Raises:
        DigitsError: The file can't be written.
    """
    from digits_jax.report.line_grid import draw_line_grid  # Matplotlib is slow to import.

    names = [*source.labelled, *source.unlabelled]
    per_split = max(1, _SAMPLES_SHOWN // len(names))
    samples = []
    captions = []
    for name, split in source.labelled.items():
        chosen = sample_evenly(split, per_split)
        samples.append(chosen.images)
        split_name = [f"({name})"] if len(names) > 1 else []
        captions += [[make_visible(label), *split_name] for label in chosen.labels.tolist()]
    for name, lines in source.unlabelled.items():
        samples.append(sample_evenly(lines, per_split))
        captions += [[f"({name}, no label)"]] * len(samples[-1])
    title = "Sample lines and their labels"
    figure = draw_line_grid(title, np.concatenate(samples), captions, _SHEET_WIDTH)
    inspection.save_sheet(figure.to_png(), path)


def _make_split_table(
    lines_by_split: dict[str, Lines], labels_by_split: dict[str, Strings]
) -> Table:
    """Tabulate each split's size, the size of its lines, and its duplicates."""
    splits = {
        name: Split(lines, labels_by_split.get(name, np.full(len(lines), "")))
        for name, lines in lines_by_split.items()
    }
    duplicates = inspection.count_duplicates(splits)
    rows = []
    for (name, lines), duplicate_cells in zip(lines_by_split.items(), duplicates.rows, strict=True):
        labels = labels_by_split.get(name)
        height, _, channels = lines[0].shape
        widths = measure_widths(lines)
        row = (
            f"{name} (no labels)" if labels is None else name,
            f"{len(lines):,}",
            EMPTY_CELL if labels is None else f"{len(np.unique(labels)):,}",
            str(height),
            f"{widths.min()} to {widths.max()}",
            f"{np.median(widths):.0f}",
            str(channels),
        )
        rows.append((*row, *duplicate_cells))
    header = ("split", "images", "different labels", "height", "widths", "median width", "channels")
    return Table((*header, *duplicates.header), rows)
