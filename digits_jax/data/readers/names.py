"""The names that people give to images, labels and splits, in files, arrays and columns.

A split is a part of a data set with one purpose, such as training or testing. The patterns here are
regular expressions, and they are written in lower case.
"""

import re

IMAGES_PATTERN = r"x|ima?ge?s?|data|pixel(s|_values)|features|inputs?"
LABELS_PATTERN = r"y|labels?|targets?|class|digit|category"

# The ways to spell each split's name. `splits.py` decides what the last four are used for.
SPLIT_PATTERNS = {
    "train": "train(ing)?",
    "validation": "val(id(ation)?)?",
    "test": "test(ing)?|t10k",  # MNIST calls its 10,000 test images t10k.
    "dev": "dev(elopment)?",
    "holdout": "h[oe]ld[-_ ]?out",
    "eval": "eval(uation)?",
    "extra": "extra",
}


def is_split_name(text: str) -> bool:
    """Tell whether some text is the name of a split and nothing more.

    Args:
        text: A folder's name or a table's cell, in upper or lower case.

    Returns:
        True for `Training`, `val` or `test_set`, but False for `X_train`.
    """
    any_split = "|".join(SPLIT_PATTERNS.values())
    pattern = rf"\s*({any_split})([-_ ]?(set|data))?\s*"
    return re.fullmatch(pattern, text, re.IGNORECASE) is not None


def find_split_in_name(name: str) -> str | None:
    """Find the split that a name mentions as one of its words.

    Args:
        name: The name of a file, a folder or an array.

    Returns:
        A key of `SPLIT_PATTERNS`, or None. It is "train" for `X_train`, `trainImages` and
        `train-images`, but None for `constraint`, which only happens to contain those letters.
    """
    # Put a space where a capital starts a new word, and in place of all punctuation.
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = re.sub(r"[^a-z0-9]", " ", words)
    for split_name, pattern in SPLIT_PATTERNS.items():
        # The word may be run together with another, as in `xtrain`, `trainset` or `train2`.
        if re.search(rf"\b[xy]?({pattern})([xy]|set|\d+)?\b", words):
            return split_name
    return None
