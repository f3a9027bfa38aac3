"""From labels as people store them to class names, and each image's position among those."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError

MAX_CLASSES = 1000

_MISSING = ("", "nan", "NaN", "NA", "<NA>", "N/A", "#N/A", "NULL")


def as_names(labels: NDArray[Any], count: int, where: str) -> tuple[list[str], NDArray[np.intp]]:
    """The names that occur, and each label's position among them."""
    if labels.ndim == 2 and len(labels) == count and labels.shape[1] > 1:
        labels = _from_one_hot(labels, where)
    if labels.shape not in {(count,), (count, 1), (1, count)}:
        raise DataError(f"{where}: {count:,} images, but labels of shape {labels.shape}.")
    if labels.dtype.kind not in "buifOSU":
        raise DataError(f"{where}: labels must be whole numbers or text, not {labels.dtype}.")
    labels = labels.ravel()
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
    return names, positions


def settle_labels(
    named: Mapping[str, tuple[list[str], NDArray[np.intp]]],
) -> tuple[tuple[str, ...], dict[str, NDArray[np.int32]]]:
    """All the splits' class names, numbers first and in order, and their labels as positions."""
    names = {name for found, _ in named.values() for name in found}
    ordered = sorted(
        names, key=lambda name: (0, int(name), "") if is_number(name) else (1, 0, name)
    )
    return tuple(ordered), {
        split: np.array([ordered.index(name) for name in found], np.int32)[positions]
        for split, (found, positions) in named.items()
    }


def is_number(name: str) -> bool:
    return re.fullmatch(r"-?[0-9]{1,18}", name) is not None


def _text(label: Any) -> str:
    if label is None:
        return ""
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _name(text: str, which: str) -> str:
    """`7`, `07` and `7.0` are one class."""
    if (text := text.strip()) in _MISSING:
        raise DataError(f"{which} is missing.")
    if whole := re.fullmatch(r"(-?[0-9]{1,18})(\.0*)?", text):
        return str(int(whole[1]))
    if re.fullmatch(r"-?(inf|[0-9]*\.[0-9]+|[0-9.]+e[-+][0-9]+)", text):
        raise DataError(f"{which} is {text}, not a whole number or a name.")
    return text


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
