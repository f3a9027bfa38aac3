"""From the splits that people name to the package's own: train, validation and test."""

import numpy as np

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.names import split_named
from digits_jax.errors import DataError

# In this order, each name takes the first of its meanings that no other split has taken. `extra`
# keeps its name while it is read, and is then trained on.
_MEANINGS = {
    "train": ("train",),
    "extra": ("extra",),
    "validation": ("validation",),
    "test": ("test",),
    "dev": ("validation",),
    "holdout": ("test",),
    "eval": ("test", "validation"),
}


def in_their_splits(raw: dict[str, RawSplit], where: str) -> dict[str, RawSplit]:
    """A source's splits under their plain names. A lone one is `train`.

    Raises:
        DataError: Two splits have the same meaning, such as `test` and `holdout`.
    """
    raw = parted_by_column(raw, where)
    if len(raw) == 1:
        return {"train": next(iter(raw.values()))}
    taken: dict[str, str] = {}
    for name in (name for name in _MEANINGS if name in raw):
        free = [meaning for meaning in _MEANINGS[name] if meaning not in taken]
        if not free:
            meaning = _MEANINGS[name][0]
            raise DataError(
                f"{where}: both {taken[meaning]} and {name} may be the {meaning} split. Rename or"
                " remove one, or name two files in config.data.source and config.data.test_source."
            )
        taken[free[0]] = name
    return {meaning: raw[taken[meaning]] for meaning in _MEANINGS if meaning in taken}


def parted_by_column(raw: dict[str, RawSplit], where: str) -> dict[str, RawSplit]:
    """If `raw` is one table with a column of splits, those splits. Otherwise `raw` itself."""
    table = next(iter(raw.values()))
    if len(raw) > 1 or table.row_splits is None:
        return raw
    values, first_rows, positions = np.unique(
        table.row_splits, return_index=True, return_inverse=True
    )
    names = [split_named(value) for value in values.tolist()]
    for name, value, row in zip(names, values.tolist(), first_rows, strict=True):
        if name is None:
            raise DataError(
                f"{where}: the split of row {row + 1} is {value!r}. Write train, validation or"
                " test in that column, or rename it. If it is the label, say config.data.label."
            )
    of_rows = np.array(names)[positions]
    return {str(name): table.select(np.flatnonzero(of_rows == name)) for name in np.unique(of_rows)}
