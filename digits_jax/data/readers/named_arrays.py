"""Finds the images and labels in a file that holds several arrays, each under a name.

HDF5, `.npz` and MATLAB files are like this. An array's name is called its *key*. A key usually
says both a split and the array's *role* in it: `X_train` holds the training split's images, and
`test/labels` holds the test split's labels.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.names import (
    IMAGES_PATTERN,
    LABELS_PATTERN,
    SPLIT_PATTERNS,
    find_split_in_name,
)
from digits_jax.data.readers.unused import warn_unused

ArrayLoader = Callable[[str], NDArray[Any]]

# `np.savez(path, images, labels)` calls its two arrays arr_0 and arr_1.
_IMAGE_ROLES = f"{IMAGES_PATTERN}|arr_0"
_LABEL_ROLES = f"{LABELS_PATTERN}|arr_1"
_MAX_KEYS_SHOWN = 20


def read_named_arrays(
    keys: Collection[str], load_array: ArrayLoader, data: ConfigDict
) -> dict[str, RawSplit]:
    """Load the arrays that hold images and labels, and warn about any others.

    Args:
        keys: The names of all the arrays in a file.
        load_array: A function that loads the array with a given key.
        data: The `config.data` section. Its `images` and `label` may name the keys to use.

    Returns:
        The splits by name. If there is only one, it is called `train`.

    Raises:
        ValueError: No key is known to hold images, two different arrays have the same role, or an
            array can't be loaded.
    """
    splits: dict[str, RawSplit] = {}
    used_keys: set[str] = set()
    # None stands for the keys that mention no split, such as `images`. Those are the training
    # split, unless other keys have already given one.
    for split_name in (*SPLIT_PATTERNS, None):
        image_keys = _find_keys(keys, split_name, data.images, _IMAGE_ROLES)
        label_keys = _find_keys(keys, split_name, data.label, _LABEL_ROLES)
        if not image_keys or (split_name is None and "train" in splits):
            continue
        images = _load_only_array(image_keys, load_array, "images")
        labels = _load_only_array(label_keys, load_array, "label") if label_keys else None
        splits[split_name or "train"] = RawSplit(images, labels)
        used_keys.update(image_keys + label_keys)

    if not splits:
        listed = ", ".join(list(keys)[:_MAX_KEYS_SHOWN])
        raise ValueError(
            f"none of its keys ({listed}) is known to hold images. Name them"
            " in config.data.images, and the labels in config.data.label."
        )
    warn_unused(data.source, [key for key in keys if key not in used_keys])
    if len(splits) == 1:
        (only_split,) = splits.values()
        return {"train": only_split}
    return splits


def _find_keys(
    keys: Collection[str], split_name: str | None, chosen_key: str, usual_roles: str
) -> list[str]:
    """Find a split's keys with the role of the key that the user chose, or else a usual role."""
    pattern = re.escape(_get_role(chosen_key)) if chosen_key else usual_roles
    keys_of_split = [key for key in keys if find_split_in_name(key) == split_name]
    return [key for key in keys_of_split if re.fullmatch(pattern, _get_role(key))]


def _get_role(key: str) -> str:
    """Return what is left of a key without its split's name, such as `x` for `train_set_x`."""
    role = key.lower()
    split_name = find_split_in_name(key)
    if split_name:
        role = re.sub(rf"({SPLIT_PATTERNS[split_name]})(_?set)?", "", role, count=1)
    return role.strip("_-/ ")


def _load_only_array(keys: list[str], load_array: ArrayLoader, field: str) -> NDArray[Any]:
    """Load the array that `keys` name. If they name different ones, ask the user to set `field`."""
    arrays = []
    for key in keys:
        try:
            arrays.append(load_array(key))
        except Exception as error:
            raise ValueError(f"key {key}: {error}") from error
    # Equal arrays leave nothing to choose. In HDF5, one key may be a link to another.
    first, *others = arrays
    if not all(np.array_equal(first, other) for other in others):
        raise ValueError(
            f"the keys {' and '.join(keys)} are alike in name, but hold different arrays."
            f" Name one in config.data.{field}."
        )
    return first
