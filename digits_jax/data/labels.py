"""From labels as people store them to class names, and each image's position among those."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError

MAX_CLASSES = 1000

# What programs and spreadsheets write where there is no value, errors such as #DIV/0! included.
_MISSING = r"|NA|NULL|(?i:nan|n/a|#n/a|<na>|\\n|#[a-z/0]+[!?]|err:\d+)"
# What people type there. These may be real classes too, so they must be rare to count as missing.
_MAYBE_MISSING = r"(?i:[-\u2013\u2014?._]+|na|n\.a\.?|null|nil|none|missing|unknown|unlabell?ed)"
_NUMBER = r"'?([-+]?(?:[0-9]+(?:\.[0-9]*|,00?)?|\.[0-9]+)(?:[eE][-+][0-9]{1,3})?)"


class Labels(NamedTuple):
    """One split's labels, before the splits' classes are put together."""

    names: list[str]  # Those that occur.
    positions: NDArray[np.intp]  # Each image's, among the names.
    where: str  # The file, for messages.


def as_names(labels: NDArray[Any], count: int, where: str) -> Labels:
    """The labels of `count` images, given as numbers, text or one-hot rows, by their names."""
    if labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1:
        labels = _from_one_hot(labels, where)
    if labels.shape not in {(count,), (count, 1), (1, count)}:
        raise DataError(f"{where}: {count:,} images, but labels of shape {labels.shape}.")
    if labels.dtype.kind not in "buifOSU":
        raise DataError(f"{where}: labels must be whole numbers or text, not {labels.dtype}.")
    labels = np.asarray(labels).ravel()
    if labels.dtype.kind == "O":
        labels = np.array([_text(label) for label in labels])
    found, first_rows, positions = np.unique(labels, return_index=True, return_inverse=True)
    if len(found) > MAX_CLASSES:
        raise DataError(
            f"{where}: there are {len(found):,} different labels, past the limit of"
            f" {MAX_CLASSES:,}. If the label is elsewhere, name it in config.data.label."
        )
    names = [
        _name(_text(label), f"{where}: the label in row {row + 1}")
        for label, row in zip(found.tolist(), first_rows, strict=True)
    ]
    return Labels(names, positions, where)


def encode_labels(
    named: Mapping[str, Labels],
) -> tuple[tuple[str, ...], dict[str, NDArray[np.int32]]]:
    """All the splits' class names, numbers first and in order, and their labels as positions."""
    names = {name for labels in named.values() for name in labels.names}
    ordered = sorted(
        names, key=lambda name: (0, int(name), "") if is_number(name) else (1, 0, name)
    )
    return tuple(ordered), {
        split: np.array([ordered.index(name) for name in found], np.int32)[positions]
        for split, (found, positions, _) in named.items()
    }


def refuse_strays(named: Mapping[str, Labels]) -> None:
    """Raise `DataError` for a label among numbers that is far more likely a slip than a class."""
    counts = Counter[str]()
    for names, positions, _ in named.values():
        for name, count in zip(names, np.bincount(positions).tolist(), strict=True):
            counts[name] += count
    numbers = [name for name in counts if is_number(name)]
    others = [name for name in counts if not is_number(name)]
    strays = []
    if len(numbers) > 3 and [name for name in numbers if int(name) < 0] == ["-1"]:
        strays.append("-1")
    if len(numbers) > max(1, len(others)):
        usual = np.median([counts[name] for name in numbers])
        for name in others:
            limit = usual / 2 if re.fullmatch(_MAYBE_MISSING, name) else min(2, usual / 3)
            if counts[name] <= limit:
                strays.append(name)
    for names, positions, where in named.values():
        rows = np.flatnonzero(np.isin(names, strays)[positions])
        if len(rows):
            raise DataError(
                f"{where}: the label in row {rows[0] + 1} is {names[positions[rows[0]]]!r}, which"
                f" among these classes looks missing or mistyped ({len(rows):,} of"
                f" {len(positions):,} rows are so). Label those images or remove them. If it is a"
                " real class, set config.data.label_coding=as_given."
            )


def is_number(name: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,18}", name) is not None


def _text(label: Any) -> str:
    if label is None:
        return ""
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _name(text: str, which: str) -> str:
    """`7`, `07`, `+7`, `7.0`, `7E+00` and a full-width 7 are one class."""
    text = text.strip().strip("\ufeff\u200b")
    if re.fullmatch(_MISSING, text):
        raise DataError(f"{which} is missing{f' ({text})' if text else ''}.")
    number = re.fullmatch(_NUMBER, unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
    value = Decimal(number[1].replace(",", ".")) if number else None
    if text in ("inf", "-inf") or (value is not None and value != value.to_integral_value()):
        raise DataError(f"{which} is {text}, not a whole number or a name.")
    return text if value is None else str(int(value))


def _from_one_hot(labels: NDArray[Any], where: str) -> NDArray[np.intp]:
    if labels.dtype.kind not in "buif":
        raise DataError(f"{where}: labels of shape {labels.shape} must be one-hot numbers.")
    one_hot = ((labels == 1).sum(1) == 1) & ((labels != 0).sum(1) == 1)
    if not one_hot.all():
        raise DataError(
            f"{where}: the labels have shape {labels.shape}, but row {one_hot.argmin() + 1} of"
            " them is not one-hot."
        )
    return labels.argmax(1)
