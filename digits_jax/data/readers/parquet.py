"""Parquet: Hugging Face's column of pictures and column of labels, or a column a pixel."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict
from numpy.typing import NDArray
from pyarrow import parquet

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import concatenated, pictures, refuse_oversize
from digits_jax.data.readers.columns import from_columns, label_column
from digits_jax.data.readers.names import IMAGES


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    with parquet.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        refuse_oversize(sum(group.total_byte_size for group in groups))
        names, wanted = file.schema_arrow.names, re.escape(data.images) or IMAGES
        if not (found := [name for name in names if re.fullmatch(wanted, name, re.IGNORECASE)]):
            return {"train": from_columns(names, [c.to_numpy() for c in file.read().columns], data)}
        if not file.metadata.num_rows:
            raise ValueError("it holds no images.")
        images, label = _images(file, found[0], data), label_column(names, data)
        return {"train": RawSplit(images, None if label is None else _labels(file, names[label]))}


def _images(file: parquet.ParquetFile, name: str, data: ConfigDict) -> NDArray[Any]:
    parts, size, row = [], None, 0
    for batch in file.iter_batches(16384, columns=[name]):
        column = batch[0].field("bytes") if pa.types.is_struct(batch[0].type) else batch[0]
        cells = [cell or b"" for cell in column.to_pylist()]
        if isinstance(cells[0], bytes):
            size = size or pictures.common_size(cells, data.picture_size)
            refuse_oversize(file.metadata.num_rows * size[0] * size[1])
        parts.append(RawSplit(pictures.decode(cells, size, row) if size else np.array(cells), None))
        row += len(cells)
    return concatenated(parts).images


def _labels(file: parquet.ParquetFile, name: str) -> NDArray[Any]:
    """By the names that Hugging Face keeps in the schema, where there are any."""
    labels = file.read([name])[0].to_pylist()
    about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    names = about.get("info", {}).get("features", {}).get(name, {}).get("names")
    return np.array(list(map(dict(enumerate(names)).get, labels)) if names else labels, object)
