"""The usual measures of how well predicted strings match true ones.

An *edit* replaces, drops or adds one character. The *edit distance* (or Levenshtein distance) of
two strings is the fewest edits that turn one into the other. The *character error rate* is the sum
of the edit distances over the number of characters in the labels.
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

_CONFUSIONS_KEPT = 20


def compare_strings(labels: NDArray[np.str_], predicted: NDArray[np.str_]) -> dict[str, Any]:
    """Measure how far some predictions are from their labels.

    Args:
        labels: The true strings. There is at least one.
        predicted: The predicted strings.

    Returns:
        These entries of results.json:

        - "characters", the number of characters in the labels;
        - "character_error_rate", which is above 1 if the predictions add very many;
        - "chance_character_error_rate", the same for the predictions in a random order. It is None
          if all the labels are equal, since their order then makes no difference;
        - "accuracy_by_length", with each `length` of label, its `images` and their `accuracy`;
        - "confused_characters", the commonest edits, each with its `label`, `predicted` and
          `count`. A dropped character is predicted as "", and an added one has the label "".
    """
    lengths = np.char.str_len(labels)
    characters = int(lengths.sum())
    edits = count_edits(labels, predicted)

    chance = None
    if (labels != labels[0]).any():
        shuffled = np.random.default_rng(0).permutation(predicted)
        chance = count_edits(labels, shuffled).total() / characters

    images = np.bincount(lengths)
    right = np.bincount(lengths, weights=labels == predicted)
    present = np.flatnonzero(images)
    return {
        "characters": characters,
        "character_error_rate": edits.total() / max(1, characters),
        "chance_character_error_rate": chance,
        "accuracy_by_length": {
            "length": present.tolist(),
            "images": images[present].tolist(),
            "accuracy": (right[present] / images[present]).tolist(),
        },
        "confused_characters": [
            {"label": true, "predicted": read, "count": count}
            for (true, read), count in edits.most_common(_CONFUSIONS_KEPT)
        ],
    }


def count_edits(labels: NDArray[np.str_], predicted: NDArray[np.str_]) -> Counter[tuple[str, str]]:
    """Find the fewest edits that turn each label into its prediction.

    Args:
        labels: The true strings.
        predicted: The predicted strings.

    Returns:
        How often each character became each other one. The empty string stands for no character.
    """
    edits = Counter[tuple[str, str]]()
    for label, text in zip(labels.tolist(), predicted.tolist(), strict=True):
        for edit in Levenshtein.editops(label, text):
            true = "" if edit.tag == "insert" else label[edit.src_pos]
            read = "" if edit.tag == "delete" else text[edit.dest_pos]
            edits[true, read] += 1
    return edits


def keep_digits(texts: NDArray[np.str_]) -> NDArray[np.str_]:
    """Remove points, signs and every other character that is not a digit.

    Args:
        texts: Some strings.

    Returns:
        The digits of each.
    """
    return np.array(["".join(filter(str.isdecimal, text)) for text in texts.tolist()], str)
