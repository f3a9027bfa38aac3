"""Kaggle's table: a header, a column called `label`, and a column a pixel."""

import re
from pathlib import Path

import numpy as np
from pyarrow import csv, types

from digits_jax.data.dataset import RawSplit


def read(path: Path) -> dict[str, RawSplit]:
    # Rows are wide, and every block costs a chunk in every column.
    table = csv.read_csv(path, csv.ReadOptions(block_size=2**24))
    names = [name.strip().lower() for name in table.column_names]
    if "label" not in names:
        raise ValueError(
            "its first line must be a header with commas and a column called 'label'."
            f" It starts with {','.join(table.column_names)[:40]!r}."
        )
    for field in table.schema:
        if table.num_rows and not (types.is_integer(field.type) or types.is_floating(field.type)):
            raise ValueError(f"the column {field.name!r} holds something other than numbers.")
    pixels = [position for position, name in enumerate(names) if name != "label"]
    # Names such as pixel12 or 3x4 say where a column belongs, wherever it has been moved to.
    places = {position: tuple(map(int, re.findall(r"\d+", names[position]))) for position in pixels}
    if len(set(places.values())) == len(pixels):
        pixels.sort(key=places.__getitem__)
    images = np.stack([table.column(position).to_numpy() for position in pixels]).T
    return {"train": RawSplit(images, table.column(names.index("label")).to_numpy())}
