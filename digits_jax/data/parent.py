"""Loading data for a run that has a parent: a trained model that it starts from.

The parent may remember its own training images, so those can be trained on again, but must not be
held out. That matters when someone adds pictures to a folder, and fine-tunes on it once more.
"""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np

from digits_jax.data.dataset import Split
from digits_jax.data.datasets.named import NAMES
from digits_jax.data.duplicates import drop_duplicates, find_duplicates
from digits_jax.data.normalise import TrainingFormat
from digits_jax.data.signatures import Signatures
from digits_jax.data.splits import choose_held_out_rows

logger = logging.getLogger(__name__)


class ParentData(NamedTuple):
    """What a parent remembers of its own training data.

    Attributes:
        training_format: What its images looked like, and how they were stored.
        class_names: Its classes, or its alphabet.
        signatures: The signatures of the images that it has seen.
    """

    training_format: TrainingFormat
    class_names: tuple[str, ...]
    signatures: Signatures


def hold_out_new_images(
    splits: dict[str, Split], name: str, fraction: float, parent: ParentData, *, stratify: bool
) -> None:
    """Make a held-out split from the training images that the parent has not seen.

    Args:
        splits: The splits by name, which are changed in place.
        name: The new split's name. It is not made if there are too few such images.
        fraction: The share of those images to hold out.
        parent: The parent's data.
        stratify: Whether to hold out that same share of each class.
    """
    train = splits["train"]
    new_rows = np.flatnonzero(~find_duplicates(train, parent.signatures))
    if round(fraction * len(new_rows)) == 0:
        message = "Only %d images are new to the model, which is too few for a %s split."
        logger.warning(message, len(new_rows), name)
        return
    _, chosen = choose_held_out_rows(train[new_rows], fraction, stratify=stratify)
    splits[name] = train[new_rows[chosen]]
    splits["train"] = train[np.delete(np.arange(len(train)), new_rows[chosen])]


def drop_images_seen_by_parent(
    splits: dict[str, Split], parent: ParentData, source_name: str, left_out: Counter[str]
) -> None:
    """Remove the parent's training images from the held-out splits.

    Args:
        splits: The splits by name, which are changed in place.
        parent: The parent's data.
        source_name: The value of `config.data.source`.
        left_out: How many duplicates each split has lost. These are added to it.

    Raises:
        TooFewImagesLeftError: The parent has seen nearly all of the test split.
    """
    for name in ("validation", "test"):
        if name not in splits:
            continue
        split = splits[name]
        is_seen = find_duplicates(split, parent.signatures)
        if source_name in NAMES and is_seen.any():
            # An official test split keeps the few images that its training split repeats.
            is_seen &= ~find_duplicates(split, splits["train"].known_signatures())
        if name == "validation" and is_seen.all():
            logger.warning("The model has seen the whole validation split, so it is not used.")
            del splits[name]
        elif is_seen.any():
            where = f"{source_name} ({name})"
            splits[name] = drop_duplicates(split, is_seen, where, "the model's earlier training")
            left_out[name] += int(is_seen.sum())
