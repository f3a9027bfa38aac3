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
from digits_jax.data.readers.columns import from_columns, label_column, split_column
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
        split, label = _images(file, found[0], data), label_column(names, data)
        texts = [field.name for field in file.schema_arrow if _may_name_splits(field)]
        columns = [np.array(file.read([name])[0].to_pylist(), str) for name in texts]
        if (place := split_column(texts, columns, data)) is not None:
            split = split._replace(row_splits=columns[place])
        return {
            "train": split._replace(labels=None if label is None else _labels(file, names[label]))
        }


def _may_name_splits(field: pa.Field) -> bool:
    return field.name.lower() == "split" or "string" in str(field.type).partition("<")[0]


def _images(file: parquet.ParquetFile, name: str, data: ConfigDict) -> RawSplit:
    parts, size, row = [], None, 0
    for batch in file.iter_batches(16384, columns=[name]):
        column = batch[0].field("bytes") if pa.types.is_struct(batch[0].type) else batch[0]
        cells = [cell or b"" for cell in column.to_pylist()]
        if isinstance(cells[0], bytes):
            size = size or pictures.common_size(cells, data.picture_size)
            refuse_oversize(file.metadata.num_rows * size[0] * size[1])
        parts.append(pictures.decode(cells, size, row) if size else RawSplit(np.array(cells), None))
        row += len(cells)
    return concatenated(parts)


def _labels(file: parquet.ParquetFile, name: str) -> NDArray[Any]:
    """By the names that Hugging Face keeps in the schema, if any. Its -1 is masked, as no label."""
    labels = file.read([name])[0].to_pylist()
    about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    names = about.get("info", {}).get("features", {}).get(name, {}).get("names")
    unlabelled = np.array([label == -1 for label in labels])
    named = np.array(list(map(dict(enumerate(names)).get, labels)) if names else labels, object)
    # Without names, -1 may be a class, as in a file with the two classes -1 and 1.
    masked = unlabelled.all() or (names and unlabelled.any())
    return np.ma.masked_array(named, unlabelled) if masked else named
