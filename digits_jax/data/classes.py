"""Turning labels into class numbers, and checking that the classes make sense.

A classifier has one output for each class, so the classes are numbered from 0. If the labels are
"3", "5" and "cat", those are the class names, and their class numbers are 0, 1 and 2.
"""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.data.labels import Labels, is_number
from digits_jax.errors import DataError, list_names

# What people type for a label that they don't know: dashes, question marks, and words like "none".
# A real class may have such a name too, so it counts as missing only if it is rare.
_MAYBE_MISSING = r"(?i:[-\u2013\u2014?._]+|na|n\.a\.?|null|nil|none|missing|unknown|unlabell?ed)"
_MAX_MISTYPED_ROWS = 2  # Any other word is taken for a typing mistake only in this few rows.
_FEW_CLASSES = 3  # Among this few numbers, -1 is probably a real class, as in -1, 0 and 1.
_MAX_LISTED_CLASSES = 12  # A message names no more classes than this.

logger = logging.getLogger(__name__)


def number_classes(
    labels: Mapping[str, Labels],
) -> tuple[tuple[str, ...], dict[str, NDArray[np.int32]]]:
    """Give each class a number that is the same in every split.

    Args:
        labels: Each split's labels, by the split's name.

    Returns:
        The class names, and each split's labels as indices into them. Names that are numbers come
        first, from the lowest, and the others follow in alphabetical order.
    """
    names = set[str]()
    for split_labels in labels.values():
        names.update(split_labels.names)
    class_names = tuple(sorted(names, key=_sort_key))

    class_numbers = {}
    for split_name, split_labels in labels.items():
        numbers = np.array([class_names.index(name) for name in split_labels.names], np.int32)
        class_numbers[split_name] = numbers[split_labels.indices]
    return class_names, class_numbers


def merge_classes(
    splits: dict[str, Split], own_names: tuple[str, ...], test_names: tuple[str, ...]
) -> tuple[str, ...]:
    """Number the classes again, after a test split was taken from another source.

    Args:
        splits: The splits by name. Each is replaced here by one with the new class numbers.
        own_names: The class names that the labels of every split but "test" refer to.
        test_names: The class names that the test split's labels refer to.

    Returns:
        The new class names. They are those that at least one image has.
    """
    if splits["test"].has_lines:
        return add_classes(splits, own_names, test_names)
    labels = {}
    for split_name, split in splits.items():
        old_names = test_names if split_name == "test" else own_names
        present, indices = np.unique(split.labels, return_inverse=True)
        labels[split_name] = Labels([old_names[number] for number in present], indices, split_name)
    class_names, class_numbers = number_classes(labels)
    for split_name, split in splits.items():
        splits[split_name] = replace(split, labels=class_numbers[split_name])
    return class_names


def add_classes(
    splits: dict[str, Split], own_names: tuple[str, ...], more_names: tuple[str, ...]
) -> tuple[str, ...]:
    """Add classes that no image may have, such as those of a model that a run starts from.

    Args:
        splits: The splits by name. Each is replaced here by one with the new class numbers.
        own_names: The class names that their labels refer to.
        more_names: The class names to add.

    Returns:
        All the class names.
    """
    names = {*own_names, *more_names}
    if splits["train"].has_lines:  # Their labels are text, and the class names are the alphabet.
        return tuple(sorted(names))
    class_names = tuple(sorted(names, key=_sort_key))
    numbers = np.array([class_names.index(name) for name in own_names], np.int32)
    for split_name, split in splits.items():
        splits[split_name] = replace(split, labels=numbers[split.labels])
    return class_names


def refuse_stray_labels(labels: Mapping[str, Labels]) -> None:
    """Refuse a stray label: one among numbers that is far more likely a mistake than a class.

    Args:
        labels: Each split's labels, by the split's name.

    Raises:
        DataError: There is a stray label, such as one "?" or "seven" among the digits.
    """
    strays = _find_stray_names(_count_names(labels))
    for names, indices, where in labels.values():
        rows = np.flatnonzero(np.isin(names, strays)[indices])
        if len(rows):
            raise DataError(
                f"{where}: the label in row {rows[0] + 1} is {names[indices[rows[0]]]!r}, which"
                f" among these classes looks missing or mistyped ({len(rows):,} of"
                f" {len(indices):,} rows have such a label). Label those images or remove them. If"
                " it is a real class, set config.data.label_coding=as_given."
            )


def check_test_classes(train: Split, test: Split, class_names: tuple[str, ...], where: str) -> None:
    """Warn of test classes that have no training image, since a model can't get those right.

    Args:
        train: The training split.
        test: The test split.
        class_names: The names that the labels of both refer to.
        where: The name of the test split's source, for messages.

    Raises:
        DataError: None of the test classes has a training image.
    """
    if train.has_lines:
        _warn_of_untrained_characters(train, test, where)
        return
    trained = np.unique(train.labels)
    tested = np.unique(test.labels)
    untrained = np.setdiff1d(tested, trained)
    if len(untrained) == len(tested):
        raise DataError(
            f"{where}: the test labels ({_list_classes(tested, class_names)}) share no class with"
            f" the training labels ({_list_classes(trained, class_names)}), so nothing could be"
            " right. Spell them alike, or name the right column in config.data.label."
        )
    if len(untrained):
        logger.warning(
            "%s: training has no image of these test classes, so they can't be right: %s.",
            where,
            _list_classes(untrained, class_names),
        )


def _warn_of_untrained_characters(train: Split, test: Split, where: str) -> None:
    """Warn of characters that the test labels have and the training labels lack."""
    untrained = set("".join(test.labels)) - set("".join(train.labels))
    if untrained:
        logger.warning(
            "%s: no training label has these characters, so they can't be read: %s",
            where,
            " ".join(map(repr, sorted(untrained)[:_MAX_LISTED_CLASSES])),
        )


def _sort_key(name: str) -> tuple[int, int, str]:
    """Sort numbers by their value, and before all other names."""
    if is_number(name):
        return 0, int(name), ""
    return 1, 0, name


def _count_names(labels: Mapping[str, Labels]) -> Counter[str]:
    """Count the images that have each label, over all the splits."""
    counts = Counter[str]()
    for names, indices, _ in labels.values():
        for name, count in zip(names, np.bincount(indices).tolist(), strict=True):
            counts[name] += count
    return counts


def _find_stray_names(counts: Counter[str]) -> list[str]:
    """Find the labels that look missing or mistyped, given how many images have each."""
    numbers = [name for name in counts if is_number(name)]
    words = [name for name in counts if not is_number(name)]
    strays = []

    # Many data sets write -1 for "no label".
    negatives = [name for name in numbers if int(name) < 0]
    if len(numbers) > _FEW_CLASSES and negatives == ["-1"]:
        strays.append("-1")

    # Where most classes are numbers, a word is a stray if it is much rarer than they are.
    if len(numbers) > max(1, len(words)):
        usual_count = np.median([counts[name] for name in numbers])
        for word in words:
            if re.fullmatch(_MAYBE_MISSING, word):
                limit = usual_count / 2
            else:
                limit = min(_MAX_MISTYPED_ROWS, usual_count / 3)
            if counts[word] <= limit:
                strays.append(word)
    return strays


def _list_classes(numbers: NDArray[np.int32], class_names: tuple[str, ...]) -> str:
    """Write the names of the first few of some classes, for a message."""
    return list_names([class_names[number] for number in numbers], _MAX_LISTED_CLASSES)
