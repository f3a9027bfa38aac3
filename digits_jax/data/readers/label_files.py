"""Recognises a file of labels by its name.

An IDX or `.npy` file holds only one array, so the labels of its images come in a second file.
"""

import re
from itertools import zip_longest
from pathlib import Path

from digits_jax.data.readers.file_formats import detect_format
from digits_jax.data.readers.names import IMAGES_PATTERN, LABELS_PATTERN

_WORD_SEPARATOR = r"[-_. ]"


def find_label_file(image_file: Path) -> Path | None:
    """Find the file of labels that goes with a file of images, in the same folder.

    Args:
        image_file: The file of images, such as `x_train.npy`.

    Returns:
        The file whose name is the same except for a word that means labels, such as `y_train.npy`.
        It is None if there is no such file.
    """
    for other in sorted(image_file.parent.iterdir()):
        if _are_image_and_label_names(image_file.name, other.name) and other.is_file():
            return other
    return None


def is_label_file(file: Path) -> bool:
    """Tell whether a file's name says that it holds only labels.

    Args:
        file: Any file. It is not opened.

    Returns:
        True for an IDX or `.npy` file with a word such as `y` or `labels` in its name.
    """
    words = re.split(_WORD_SEPARATOR, file.name.lower())
    mentions_labels = any(re.fullmatch("y|labels?|targets?", word) for word in words)
    return mentions_labels and detect_format(file) in ("idx", "npy")


def _are_image_and_label_names(first: str, second: str) -> bool:
    """Tell whether two names differ in one word only, which means images and then labels."""
    pairs = zip_longest(_split_into_words(first), _split_into_words(second), fillvalue="")
    differences = [(word, other) for word, other in pairs if word != other]
    if len(differences) != 1:
        return False
    word, other = differences[0]
    return bool(re.fullmatch(IMAGES_PATTERN, word) and re.fullmatch(LABELS_PATTERN, other))


def _split_into_words(file_name: str) -> list[str]:
    """Split a file's name into words, without the differences that say nothing of its content."""
    name = file_name.lower().removesuffix(".gz")
    # An IDX file's name has its number of axes: idx3 for images, and idx1 for their labels.
    name = name.replace("idx1", "idx3")
    return re.split(_WORD_SEPARATOR, name)
