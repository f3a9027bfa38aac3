"""Telling a table's pixels from its label, its index and its other columns."""

import math
import re
from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.names import LABELS, is_split_name, warn_unused

Column = NDArray[Any]

_INDEX = r"|unnamed: \d+(\.\d+)?|(image_?|row_?)?id|index|level_0|__index_level_\d+__"
_ENDS = ("first", "last", "none")


def from_array(array: NDArray[Any], data: ConfigDict) -> RawSplit:
    """Images, or a table with no header whose label, if it has one, is first or last."""
    if array.ndim != 2 or not array.size:
        return RawSplit(array, None)
    pixels, label = _by_position(list(range(array.shape[1])), list(array.T), data, is_array=True)
    return RawSplit(
        array[:, pixels[0] : pixels[-1] + 1], None if label is None else array[:, label].copy()
    )


def from_columns(
    header: Sequence[str] | None, columns: Sequence[Column], data: ConfigDict
) -> RawSplit:
    if not columns or not len(columns[0]):
        raise ValueError("it holds no images.")
    split = split_column(header or [""] * len(columns), columns, data)
    places = [place for place in range(len(columns)) if place != split]
    if header is None:
        pixels, label = _by_position(places, columns, data)
    else:
        pixels, label = _by_name(places, [name.strip().lower() for name in header], columns, data)
    if text := [place for place in pixels if columns[place].dtype.kind not in "buif"]:
        name, column = repr(header[text[0]]) if header else text[0] + 1, columns[text[0]]
        row = next((row for row, cell in enumerate(column) if not is_numeral(str(cell))), 0)
        raise ValueError(
            f"row {row + 1} of the images has {column[row]!r} for a pixel, in column {name}."
        )
    images = np.empty(
        (len(columns[0]), len(pixels)), np.result_type(*{columns[p].dtype for p in pixels})
    )
    for start in range(0, len(images), 1000):  # In cache, and at no power of two.
        images[start : start + 1000] = np.stack(
            [columns[p][start : start + 1000] for p in pixels]
        ).T
    return RawSplit(
        images,
        None if label is None else columns[label],
        row_splits=None if split is None else columns[split].astype(str),
    )


def split_column(names: Sequence[str], columns: Sequence[Column], data: ConfigDict) -> int | None:
    """The column that says each row's split: one called `split`, or one of splits' names only."""
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        name = name.strip().lower()
        if name and re.fullmatch(re.escape(data.label.lower()) or LABELS, name):
            continue
        if name == "split":
            return place
        is_text = column.dtype.kind in "OU" and is_split_name(str(column[0]))
        if is_text and all(map(is_split_name, np.unique(column.astype(str)))):
            return place
    return None


def is_numeral(text: str) -> bool:
    return (
        re.fullmatch(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*", text, re.IGNORECASE)
        is not None
    )


def label_column(names: Sequence[str], data: ConfigDict) -> int | None:
    """The column that `data.label` names, or else the one with a label's usual name."""
    names, asked = [name.strip().lower() for name in names], data.label.strip().lower()
    if asked and asked not in names:
        if asked in _ENDS:
            return None
        raise ValueError(f"config.data.label is {data.label!r}, and it has no such column.")
    wanted = re.escape(asked) or ("label" if "label" in names else LABELS)
    found = [place for place, name in enumerate(names) if re.fullmatch(wanted, name)]
    if len(found) > 1:
        alike = " and ".join(repr(names[place]) for place in found)
        raise ValueError(
            f"the columns {alike} may each be the label. Name one in config.data.label."
        )
    return found[0] if found else None


def _by_name(
    places: list[int], names: list[str], columns: Sequence[Column], data: ConfigDict
) -> tuple[list[int], int | None]:
    label = label_column(names, data)
    places = [p for p in places if p != label and not re.fullmatch(_INDEX, names[p])]
    numbers = {place: tuple(map(int, re.findall(r"\d+", names[place]))) for place in places}
    numbered = [place for place in places if numbers[place]]
    if 2 * len(numbered) > len(places):  # Names such as pixel12 or 3x4. The rest are not pixels.
        others, places = [place for place in places if not numbers[place]], numbered
        if label is None and others and data.label != "none":
            if len(others) > 1 and data.label not in _ENDS:
                alike = ", ".join(repr(names[place]) for place in others[:9])
                raise ValueError(f"one of {alike} may be the label. Name it in config.data.label.")
            label = others[-(data.label == "last")]
        warn_unused(data.source, [f"the column {names[p]}" for p in others if p != label])
    if label is None:
        places, label = _by_position(places, columns, data)
    if not places:
        raise ValueError(f"it has no columns of pixels, only {', '.join(map(repr, names[:9]))}.")
    return _in_pixel_order(places, names, numbers), label


def _in_pixel_order(
    places: list[int], names: list[str], numbers: dict[int, tuple[int, ...]]
) -> list[int]:
    """Columns such as `pixel12`, `3x4` or `x3_y4`, in the order of an image's rows."""
    if len({numbers[place] for place in places}) < len(places):
        return places
    across_first = r"(x|c|col|column)_?\d+[\W_]*(y|r|row)_?\d+"
    if all(re.search(rf"(?<![a-z]){across_first}$", names[place]) for place in places):
        return sorted(places, key=lambda place: numbers[place][::-1])
    # The names don't say which number is the row. Columns that count up in any way are kept.
    counts = {len(numbers[place]) for place in places}
    for axes in permutations(range(min(counts))) if counts in ({2}, {3}) else ():
        keys = [[numbers[place][axis] for axis in axes] for place in places]
        if keys == sorted(keys):
            return places
    return sorted(places, key=numbers.__getitem__)  # Wherever a column has been moved to.


def _by_position(
    places: list[int], columns: Sequence[Column], data: ConfigDict, *, is_array: bool = False
) -> tuple[list[int], int | None]:
    """The columns that are more than an image needs are an index, first, and a label at one end."""
    if data.label not in ("", *_ENDS):
        raise ValueError("it has no header, so config.data.label must be first, last or none.")
    spare = len(places) - (
        math.prod(data.image_shape) if data.image_shape else math.isqrt(len(places)) ** 2
    )
    if spare in (1, 2) and _is_index(columns[places[0]], sure=spare == 2):
        places, spare = places[1:], spare - 1
    if len(places) < 2 or data.label == "none" or (spare != 1 and not data.label):
        return places, None
    end = data.label or _end_with_labels([columns[places[n]] for n in (0, 1, -2, -1)], is_array)
    return (places[1:], places[0]) if end == "first" else (places[:-1], places[-1])


def _end_with_labels(outer_columns: Sequence[Column], is_array: bool) -> str:
    """`first` or `last`, from a table's first two columns and its last two."""
    first, second, before, last = outer_columns
    pixel_first, pixel_last = _like_pixels(first, second), _like_pixels(last, before)
    if pixel_first != pixel_last:
        return "last" if pixel_first else "first"
    if is_array:  # A label takes far fewer values than a pixel of a photograph does.
        in_first, in_last = len(np.unique(first)), len(np.unique(last))
        return "last" if not pixel_last and 2 * in_last < in_first else "first"
    raise ValueError("its label may be first or last. Say which in config.data.label.")


def _is_index(column: Column, *, sure: bool) -> bool:
    """A few rows with a label each might also be all different."""
    return (
        column.dtype.kind != "O"
        and (sure or len(column) > 100)
        and len(np.unique(column)) == len(column)
    )


def _like_pixels(column: Column, neighbour: Column) -> bool:
    """A corner pixel is blank, or a fraction, or follows its neighbour."""
    if any(each.dtype.kind not in "buif" for each in (column, neighbour)):
        return False
    a, b = (
        np.nan_to_num(each.astype(float), posinf=0, neginf=0).clip(-1e9, 1e9)
        for each in (column, neighbour)
    )
    covariance = np.mean((a - a.mean()) * (b - b.mean()))
    follows = len(a) >= 30 and covariance > 0.7 * a.std() * b.std() > 0
    return bool(follows or not a.any() or np.mean(a == b) >= 0.9 or (a != a.round()).any())
