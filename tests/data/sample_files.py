"""Saves the same digits in every file format and layout that people keep them in, for the tests.

Throughout, `images` is an array of shape (count, height, width) and `labels` has a label for each.
`SAVERS` maps a file's name to a function `save(path, images, labels)` that writes such a file.
"""

import csv
import gzip
import io
import json
import re
import struct
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from pyarrow import parquet
from scipy.io import savemat

from digits_jax.config.overrides import make_data_config
from digits_jax.data.loading import load_dataset

SIDE = 28
NUM_PIXELS = SIDE * SIDE
IDX_OF_BYTES = 0x800  # An IDX file of bytes starts with this number plus its number of axes.


def load(source, **fields):
    """Load the data set at a path. Each keyword sets the field of that name in `config.data`."""
    overrides = {f"data.{name}": value for name, value in fields.items()}
    return load_dataset(make_data_config(str(source), overrides))


def write(path, content):
    """Write text or bytes to a file, making its folder if need be."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def flatten(array):
    """Reshape an array to have one row for each of its items."""
    return array.reshape(len(array), -1)


def make_named_table(images, labels):
    """Make a pandas table with the columns `label`, `pixel0`, `pixel1` and so on."""
    pixels = pd.DataFrame(flatten(images)).add_prefix("pixel")
    return pd.concat([pd.Series(labels, name="label"), pixels], axis=1)


def make_unnamed_table(*arrays):
    """Make a pandas table of the arrays side by side, whose columns have numbers and no names."""
    return pd.DataFrame(np.column_stack([flatten(array) for array in arrays]))


def make_kaggle_csv(images, labels):
    """Make CSV text laid out like the `train.csv` of Kaggle's Digit Recognizer competition."""
    return make_named_table(images, labels).to_csv(index=False, lineterminator="\n")


def encode_png(image):
    """Return the content of a PNG file of one image."""
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG")
    return buffer.getvalue()


def save_hdf5(path, **arrays):
    """Save arrays in an HDF5 file, each under its keyword."""
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_idx_pair(path, images, labels, compress=False):
    """Save the images as an IDX file at `path`, and the labels beside it, named as MNIST's are."""
    label_path = path.replace("images", "labels").replace("idx3", "idx1")
    for file, array in ((path, images), (label_path, labels)):
        header = struct.pack(f">I{array.ndim}I", IDX_OF_BYTES + array.ndim, *array.shape)
        content = header + array.tobytes()
        write(file, gzip.compress(content) if compress else content)


def save_hugging_face(path, images, labels, class_names="0123456789"):
    """Save a Parquet file as Hugging Face does, with PNG files and the names of the classes."""
    label_feature = {"names": list(class_names), "_type": "ClassLabel"}
    description = {"info": {"features": {"label": label_feature}}}
    pictures = [{"bytes": encode_png(image), "path": None} for image in images]
    columns = {"image": pictures, "label": labels}
    parquet.write_table(pa.table(columns, metadata={"huggingface": json.dumps(description)}), path)


def save_svhn_mat(path, images, labels, compress=False):
    """Save images that have channels as SVHN does: along the last axis, with 10 for the digit 0."""
    labels = np.where(labels == 0, 10, labels)
    variables = {"X": np.moveaxis(images, 0, -1), "y": labels[:, None]}
    savemat(path, variables, do_compression=compress)


def save_listed_pictures(path, images, labels, header="file,label\n", row="{number}.png,{label}\n"):
    """Save a folder of pictures with a `labels.csv`, which has `header` and a `row` for each."""
    for number, image in enumerate(images):
        write(f"{path}/images/{number}.png", encode_png(image))
    rows = [row.format(number=number, label=label) for number, label in enumerate(labels)]
    write(f"{path}/labels.csv", header + "".join(rows))


def save_class_folders(path, images, labels):
    """Save a folder of pictures that has a subfolder for each class."""
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        write(f"{path}/{label}/{number}.png", encode_png(image))


def _make_csv_with_row_and_column_names(images, labels):
    """Make CSV text whose pixels are named `1x1` to `28x28`."""

    def rename(match):
        row, column = divmod(int(match[1]), SIDE)
        return f"{row + 1}x{column + 1}"

    return re.sub(r"pixel(\d+)", rename, make_kaggle_csv(images, labels))


def _make_csv_with_label_in_the_middle(images, labels):
    """Make CSV text whose last 400 columns have been moved to the front."""
    order = np.roll(range(NUM_PIXELS + 1), 400)
    return make_named_table(images, labels).iloc[:, order].to_csv()


def _make_csv_with_two_indexes(images, labels):
    """Make the CSV text that comes of saving a pandas table, loading it, and saving it again."""
    return make_named_table(images, labels).rename_axis("Unnamed: 0").reset_index().to_csv()


def _make_csv_with_blank_rows(images, labels):
    """Make CSV text with empty lines and lines of spaces, and rows of empty cells at the end."""
    text = make_kaggle_csv(images, labels).replace("\n", "\n\n  \n", 9)
    return text + "," * NUM_PIXELS + "\n,,\n"


def _make_csv_with_title(images, labels):
    """Make CSV text with three lines above the table, as a spreadsheet might have."""
    title = "Digits; 2024, all\n\nsheet 1" + "," * NUM_PIXELS + "\n"
    return title + make_kaggle_csv(images, labels)


def _make_csv_with_trailing_commas(images, labels):
    """Make CSV text with no header, and with a comma at the end of every line."""
    _, _, body = make_kaggle_csv(images, labels).partition("\n")
    return body.replace("\n", ",\n")


def _make_csv_with_decimal_commas(images, labels):
    """Make CSV text as a German spreadsheet would, with cells such as `0,5` between semicolons."""
    return make_named_table((images / 255).round(4), labels).to_csv(sep=";", decimal=",")


def _save_csv(make_content, path, images, labels):
    """Save the content that `make_content` gives for the images and labels."""
    write(path, make_content(images, labels))


def _save_npy_pair(path, images, labels):
    """Save the images at `path`, and the labels in `y_train.npy`."""
    np.save(path, images)
    np.save("y_train.npy", labels)


def _save_parquet_with_index(path, images, labels):
    """Save a table with a column for each pixel. Its index counts down, so pandas saves it too."""
    index = np.arange(len(labels))[::-1]
    make_named_table(images, labels).set_axis(index).to_parquet(path)


# In the two tables below, `x` is the images and `y` is their labels.
_CSV_CONTENTS = {
    "kaggle.csv": make_kaggle_csv,
    "1x1.csv": _make_csv_with_row_and_column_names,
    "no_header.csv": lambda x, y: make_unnamed_table(y, x).to_csv(header=False, index=False),
    "no_header_label_last.csv": lambda x, y: make_unnamed_table(x, y).to_csv(
        header=False, index=False
    ),
    "no_header_index.csv": lambda x, y: make_unnamed_table(x, y).to_csv(header=False),
    "numbered_columns.csv": lambda x, y: make_unnamed_table(y, x).to_csv(),
    "reversed.csv": lambda x, y: make_named_table(x, y).iloc[:, ::-1].to_csv(index=False),
    "label_in_the_middle.csv": _make_csv_with_label_in_the_middle,
    "other_label_name.csv": lambda x, y: make_kaggle_csv(x, y).replace("label", "Ziffer"),
    "index_twice.csv": _make_csv_with_two_indexes,
    "stray_column.csv": lambda x, y: make_named_table(x, y).assign(note="a, b").to_csv(index=False),
    "UPPER.CSV": lambda x, y: make_kaggle_csv(x, y).upper(),
    "windows.csv": lambda x, y: "\ufeff" + make_kaggle_csv(x, y).replace("\n", "\r\n"),
    "blank_rows.csv": _make_csv_with_blank_rows,
    "title.csv": _make_csv_with_title,
    "trailing_commas.csv": _make_csv_with_trailing_commas,
    "quoted.csv": lambda x, y: make_named_table(x, y).to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaced.csv": lambda x, y: make_kaggle_csv(x, y).replace(",", ", "),
    "floats.csv": lambda x, y: make_named_table(x, y).astype(float).to_csv(index=False),
    "decimal_commas.csv": _make_csv_with_decimal_commas,
    "tabs.tsv": lambda x, y: make_named_table(x, y).to_csv(sep="\t", index=False),
    "packed.csv.gz": lambda x, y: gzip.compress(make_kaggle_csv(x, y).encode()),
    "unpacked_by_a_browser.csv.gz": make_kaggle_csv,
}
SAVERS = {
    **{name: partial(_save_csv, make_content) for name, make_content in _CSV_CONTENTS.items()},
    "savetxt.txt": lambda path, x, y: np.savetxt(path, make_unnamed_table(y, x)),
    "table.npy": lambda path, x, y: np.save(path, make_unnamed_table(y, x)),
    "label_last.npy": lambda path, x, y: np.save(path, make_unnamed_table(x / 255, y)),
    "x_train.npy": _save_npy_pair,
    "flat.npz": lambda path, x, y: np.savez(path, x=flatten(x) / 255, y=y.astype(float)),
    "unnamed.npz": lambda path, x, y: np.savez_compressed(path, x[..., None], y[:, None]),
    "channels_first.npz": lambda path, x, y: np.savez(
        path, images=x[:, None], labels=np.eye(10)[y]
    ),
    "half_precision.h5": lambda path, x, y: save_hdf5(
        path, data=(x / 255).astype(np.float16), target=y.astype("S1")
    ),
    "svhn_order.mat": lambda path, x, y: save_svhn_mat(path, x[..., None], y, compress=True),
    "rows.mat": lambda path, x, y: savemat(path, {"X": flatten(x), "y": y}),
    "train-images-idx3-ubyte.gz": partial(save_idx_pair, compress=True),
    "t10k-images.idx3-ubyte": save_idx_pair,
    "hugging_face.parquet": save_hugging_face,
    "table.parquet": _save_parquet_with_index,
    "listed": save_listed_pictures,
    "listed_without_header": partial(
        save_listed_pictures, header="", row="{label};images\\{number}.png\r\n"
    ),
    "listed_by_id": partial(save_listed_pictures, header="Class,ID\n", row="{label},{number}\n\n"),
}
