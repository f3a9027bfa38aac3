"""Reads a Parquet file, which stores a table column by column.

The table may have a column for each pixel, as a CSV file does. Or it may have one column of whole
images and one of labels, which is how the Hugging Face website publishes data sets. Each image is
then the content of a picture file, such as a PNG, or else a list of numbers.

A file's *schema* gives the name and the type of each column.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from ml_collections import ConfigDict
from numpy.typing import NDArray
from pyarrow.parquet import ParquetFile

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.columns import find_label_column, find_split_column
from digits_jax.data.readers.concatenation import concatenate_raw_splits
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.names import IMAGES_PATTERN
from digits_jax.data.readers.pictures import choose_common_size, read_pictures
from digits_jax.data.readers.tables import parse_columns
from digits_jax.data.readers.task import is_for_sequence_task
from digits_jax.pictures.text_lines import as_object_array

_ROWS_PER_BATCH = 16384
_NO_LABEL = -1  # Hugging Face gives this label to an image whose class is not known.


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a Parquet file.

    Args:
        path: The file.
        data: The `config.data` section. Its `images` and `label` may name the columns to use.

    Returns:
        The whole table, as one split called `train`.

    Raises:
        ValueError: The file is damaged or too large, or is not a table of images.
    """
    with ParquetFile(path) as file:
        # The rows are stored in groups, and each group records its size before compression.
        row_groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        check_size(sum(group.total_byte_size for group in row_groups))

        names = file.schema_arrow.names
        pattern = re.escape(data.images) or IMAGES_PATTERN
        image_columns = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
        if image_columns:
            return {"train": _read_table_of_whole_images(file, image_columns[0], data)}
        columns = [column.to_numpy() for column in file.read().columns]
        return {"train": parse_columns(names, columns, data)}


def _read_table_of_whole_images(file: ParquetFile, image_column: str, data: ConfigDict) -> RawSplit:
    """Read a table in which one column holds the images."""
    if file.metadata.num_rows == 0:
        raise ValueError("it holds no images.")
    split = _read_images(file, image_column, data)
    names = file.schema_arrow.names
    label_position = find_label_column(names, data)
    return split._replace(
        row_splits=_read_row_splits(file, data),
        labels=None if label_position is None else _read_labels(file, names[label_position]),
    )


def _read_images(file: ParquetFile, column_name: str, data: ConfigDict) -> RawSplit:
    """Read the column of images a batch at a time, decoding them if they are picture files."""
    parts = []
    size = None  # The width and height for every picture. The first batch of pictures decides it.
    first_row = 0
    for batch in file.iter_batches(_ROWS_PER_BATCH, columns=[column_name]):
        column = batch[0]
        if pa.types.is_struct(column.type):  # Hugging Face stores a picture's `bytes` and `path`.
            column = column.field("bytes")
        cells = [cell or b"" for cell in column.to_pylist()]
        if is_for_sequence_task(data):
            images = [np.array(cell) if isinstance(cell, list) else cell for cell in cells]
            parts.append(RawSplit(as_object_array(images), None))
            continue
        if size is None and isinstance(cells[0], bytes):
            size = choose_common_size(cells, data.picture_size)
            check_size(file.metadata.num_rows * size[0] * size[1])
        if size is None:
            parts.append(RawSplit(np.array(cells), None))
        else:
            parts.append(read_pictures(cells, size, first_row))
        first_row += len(cells)
    return concatenate_raw_splits(parts)


def _read_row_splits(file: ParquetFile, data: ConfigDict) -> NDArray[np.str_] | None:
    """Read the column that gives each row's split, such as `train`, if there is such a column."""
    names = [field.name for field in file.schema_arrow if _may_hold_split_names(field)]
    columns = [np.array(_read_column(file, name), str) for name in names]
    position = find_split_column(names, columns, data)
    return None if position is None else columns[position]


def _may_hold_split_names(field: pa.Field) -> bool:
    """Tell from the schema whether a column is called `split` or holds text."""
    # A type such as `list<string>` has text inside it, but its cells are not text themselves.
    outer_type = str(field.type).partition("<")[0]
    return field.name.lower() == "split" or "string" in outer_type


def _read_labels(file: ParquetFile, column_name: str) -> NDArray[Any]:
    """Read the labels, as class names if the file has those, and mask any that are not known."""
    labels = _read_column(file, column_name)
    is_unlabelled = np.array([label == _NO_LABEL for label in labels])
    class_names = _read_class_names(file, column_name)
    if class_names:
        name_by_number = dict(enumerate(class_names))
        labels = [name_by_number.get(label) for label in labels]
    array = np.array(labels, object)
    # Without class names, -1 may be a real class, as in a file with the two classes -1 and 1.
    if is_unlabelled.all() or (class_names and is_unlabelled.any()):
        return np.ma.masked_array(array, is_unlabelled)
    return array


def _read_class_names(file: ParquetFile, column_name: str) -> list[str] | None:
    """Return the names that Hugging Face keeps in the schema for a column's classes, if any."""
    metadata = file.schema_arrow.metadata or {}
    description = json.loads(metadata.get(b"huggingface", "{}"))
    features = description.get("info", {}).get("features", {})
    return features.get(column_name, {}).get("names")


def _read_column(file: ParquetFile, column_name: str) -> list[Any]:
    """Read one column as a list of Python values."""
    return file.read([column_name])[0].to_pylist()
