"""Telling a table's pixels from its label, its index and its other columns."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.names import LABELS

Column = NDArray[Any]

_INDEX = r"|unnamed: \d+(\.\d+)?|(image_?|row_?)?id|index|level_0|__index_level_\d+__"
_ENDS = ("first", "last", "none")


def from_array(array: NDArray[Any], data: ConfigDict) -> RawSplit:
    """Images, or a table with no header. Its label comes first unless the values say otherwise."""
    if array.ndim != 2 or not array.size:
        return RawSplit(array, None)
    pixels, label = _by_position(list(range(array.shape[1])), list(array.T), data, unsure=0)
    return RawSplit(
        array[:, pixels[0] : pixels[-1] + 1], None if label is None else array[:, label].copy()
    )


def from_columns(
    header: Sequence[str] | None, columns: Sequence[Column], data: ConfigDict
) -> RawSplit:
    if not columns or not len(columns[0]):
        raise ValueError("it holds no images.")
    if header is None:
        pixels, label = _by_position(list(range(len(columns))), columns, data)
    else:
        pixels, label = _by_name([name.strip().lower() for name in header], columns, data)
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
    return RawSplit(images, None if label is None else columns[label])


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
    names: list[str], columns: Sequence[Column], data: ConfigDict
) -> tuple[list[int], int | None]:
    label = label_column(names, data)
    places = [p for p, name in enumerate(names) if p != label and not re.fullmatch(_INDEX, name)]
    numbers = {place: tuple(map(int, re.findall(r"\d+", names[place]))) for place in places}
    numbered = [place for place in places if numbers[place]]
    if 2 * len(numbered) > len(places):  # Names such as pixel12 or 3x4. The rest are not pixels.
        others, places = [place for place in places if not numbers[place]], numbered
        if label is None and others and data.label != "none":
            if len(others) > 1 and data.label not in _ENDS:
                alike = ", ".join(repr(names[place]) for place in others[:9])
                raise ValueError(f"one of {alike} may be the label. Name it in config.data.label.")
            label = others[-(data.label == "last")]
    if label is None:
        places, label = _by_position(places, columns, data)
    if not places:
        raise ValueError(f"it has no columns of pixels, only {', '.join(map(repr, names[:9]))}.")
    if len({numbers[place] for place in places}) == len(places):
        places.sort(key=numbers.__getitem__)  # Wherever a column has been moved to.
    return places, label


def _by_position(
    places: list[int], columns: Sequence[Column], data: ConfigDict, unsure: int | None = None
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
    ends = {"first": 0, "last": -1}
    if not data.label:
        first, second, before, last = (columns[places[end]] for end in (0, 1, -2, -1))
        likely = {"first": not _like_pixels(first, second), "last": not _like_pixels(last, before)}
        ends = {name: end for name, end in ends.items() if likely[name]}
    end = (
        ends[data.label] if data.label else next(iter(ends.values())) if len(ends) == 1 else unsure
    )
    if end is None:
        raise ValueError("its label may be first or last. Say which in config.data.label.")
    return (places[:-1] if end else places[1:]), places[end]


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
