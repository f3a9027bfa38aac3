"""What people call their splits, images and labels, in keys and in the names of files."""

import logging
import re
from collections.abc import Callable, Collection
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit

IMAGES = r"x|ima?ge?s?|data|pixel(s|_values)|features|inputs?"
LABELS = r"y|labels?|targets?|class|digit|category"

_SPLITS = {
    "train": "train(ing)?",
    "validation": "val(id(ation)?)?",
    "test": "test(ing)?|t10k",
    "dev": "dev(elopment)?",
    "holdout": "h[oe]ld[-_ ]?out",
    "eval": "eval(uation)?",
    "extra": "extra",
}

logger = logging.getLogger(__name__)


def warn_unused(where: object, names: Collection[object]) -> None:
    """Name the parts of a source that may be data and that are not read."""
    if names:
        listed = ", ".join(map(str, list(names)[:10]))
        more = f" and {len(names) - 10:,} more" * (len(names) > 10)
        logger.warning("%s: these are not used: %s%s.", where, listed, more)


def is_split_name(text: str) -> bool:
    """Whether the whole of `text` is a split's name, such as `Training` or `val`."""
    pattern = rf"\s*({'|'.join(_SPLITS.values())})([-_ ]?(set|data))?\s*"
    return re.fullmatch(pattern, text, re.IGNORECASE) is not None


def split_named(name: str) -> str | None:
    """`train` for `X_train`, `trainImages` or `train-images`, but not for `constraint`."""
    words = re.sub(r"[^a-z0-9]", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    for split, spelling in _SPLITS.items():
        if re.search(rf"\b[xy]?({spelling})([xy]|set|\d+)?\b", words):
            return split
    return None


def from_keys(
    keys: Collection[str], fetch: Callable[[str], NDArray[Any]], data: ConfigDict
) -> dict[str, RawSplit]:
    """The splits among named arrays, such as `X_train` and `y_train`, or `test/data`."""

    def matching(split: str | None, asked: str, usual: str) -> list[str]:
        role = re.escape(_role(asked)) if asked else usual
        return [key for key in keys if split_named(key) == split and re.fullmatch(role, _role(key))]

    def array(key: str) -> NDArray[Any]:
        try:
            return fetch(key)
        except Exception as error:
            raise ValueError(f"key {key}: {error}") from error

    def only(found: list[str], field: str) -> NDArray[Any]:
        first, *others = map(array, found)
        if not all(np.array_equal(first, other) for other in others):  # A link is no rival.
            raise ValueError(f"{' and '.join(found)} are alike. Name one in config.data.{field}.")
        return first

    splits, used = {}, set()
    for split in (*_SPLITS, None):
        images = matching(split, data.images, f"{IMAGES}|arr_0")
        labels = matching(split, data.label, f"{LABELS}|arr_1")
        if images and (split or "train" not in splits):
            splits[split or "train"] = RawSplit(
                only(images, "images"), only(labels, "label") if labels else None
            )
            used.update(images + labels)
    if not splits:
        raise ValueError(
            f"none of its keys ({', '.join(list(keys)[:20])}) is known to hold images. Name them"
            " in config.data.images, and the labels in config.data.label."
        )
    warn_unused(data.source, [key for key in keys if key not in used])
    return splits if len(splits) > 1 else {"train": next(iter(splits.values()))}


def _role(key: str) -> str:
    """What is left of a key without its split: `x` of `train_set_x`."""
    split = split_named(key)
    key = re.sub(rf"({_SPLITS[split]})(_?set)?", "", key.lower(), count=1) if split else key.lower()
    return key.strip("_-/ ")


def labels_beside(path: Path) -> Path | None:
    """The file of labels that goes with a file of images: `y_train.npy` for `x_train.npy`."""

    def words(path: Path) -> list[str]:
        return re.split(r"[-_. ]", path.name.lower().removesuffix(".gz").replace("idx1", "idx3"))

    def differs_by_role(other: Path) -> bool:
        pairs = [
            pair
            for pair in zip_longest(words(path), words(other), fillvalue="")
            if len(set(pair)) > 1
        ]
        swapped = len(pairs) == 1 and all(map(re.fullmatch, (IMAGES, LABELS), pairs[0]))
        return swapped and other.is_file()

    return next(filter(differs_by_role, sorted(path.parent.iterdir())), None)
