"""Decides what each split that a reader found is used for: training, validation or testing.

People have other names for these three, such as `dev` and `holdout`. They may also keep all their
splits in one table, with a column that says which split each row belongs to.
"""

import numpy as np

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.names import find_split_in_name
from digits_jax.errors import DataError

# The standard names that each name may stand for. Going down this table, each split takes the first
# of its standard names that is still free. `extra` keeps its own name while the data is read, and
# is added to the training data afterwards.
_STANDARD_NAMES = {
    "train": ("train",),
    "extra": ("extra",),
    "validation": ("validation",),
    "test": ("test",),
    "dev": ("validation",),
    "holdout": ("test",),
    "eval": ("test", "validation"),
}


def standardise_split_names(splits: dict[str, RawSplit], source: str) -> dict[str, RawSplit]:
    """Give a source's splits the standard names `train`, `extra`, `validation` and `test`.

    Args:
        splits: What a reader returned. A table with a column of splits is divided up first.
        source: The name of the file or folder, for error messages.

    Returns:
        The splits under their standard names. If there is only one, it is called `train`.

    Raises:
        DataError: Two splits have the same meaning, such as `test` and `holdout`, or a row's split
            is not known.
    """
    splits = divide_by_split_column(splits, source)
    if len(splits) == 1:
        (only_split,) = splits.values()
        return {"train": only_split}

    original_names: dict[str, str] = {}  # It is keyed by the standard names that have been taken.
    for name, candidates in _STANDARD_NAMES.items():
        if name not in splits:
            continue
        free_names = [candidate for candidate in candidates if candidate not in original_names]
        if not free_names:
            wanted = candidates[0]
            raise DataError(
                f"{source}: both {original_names[wanted]} and {name} may be the {wanted} split."
                " Rename or remove one, or name two files in config.data.source and"
                " config.data.test_source."
            )
        original_names[free_names[0]] = name
    in_order = [name for name in _STANDARD_NAMES if name in original_names]
    return {name: splits[original_names[name]] for name in in_order}


def divide_by_split_column(splits: dict[str, RawSplit], source: str) -> dict[str, RawSplit]:
    """Divide a table into the splits that one of its columns names.

    Args:
        splits: What a reader returned.
        source: The name of the file or folder, for error messages.

    Returns:
        The table's splits, if `splits` is one table with such a column. Otherwise `splits` itself.

    Raises:
        DataError: A cell of that column is not the name of a split.
    """
    table = next(iter(splits.values()))
    if len(splits) > 1 or table.row_splits is None:
        return splits

    # Look at each distinct value once, and not at every row.
    values, first_rows, value_of_each_row = np.unique(
        table.row_splits, return_index=True, return_inverse=True
    )
    names = []
    for value, row in zip(values.tolist(), first_rows, strict=True):
        name = find_split_in_name(value)
        if name is None:
            raise DataError(
                f"{source}: the split of row {row + 1} is {value!r}. Write train, validation or"
                " test in that column, or rename it. If it is the label, say config.data.label."
            )
        names.append(name)
    name_of_each_row = np.array(names)[value_of_each_row]
    return {
        name: table.select(np.flatnonzero(name_of_each_row == name)) for name in sorted(set(names))
    }
