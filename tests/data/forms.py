"""The same digits, saved in every form that people have them in."""

import gzip
import io
import json
import re
import struct
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from pyarrow import parquet
from scipy.io import savemat

from digits_jax.config.recipes import data_config
from digits_jax.data.loading import load_dataset


def load(source, **fields):
    return load_dataset(data_config(str(source), {f"data.{k}": v for k, v in fields.items()}))


def frame(x, y):
    table = pd.DataFrame(x.reshape(len(x), -1)).add_prefix("pixel")
    return pd.concat([pd.Series(y, name="label"), table], axis=1)


def bare(*columns):
    return pd.DataFrame(np.column_stack([c.reshape(len(c), -1) for c in columns]))


def kaggle(x, y):
    return frame(x, y).to_csv(index=False, lineterminator="\n")


def png(image):
    Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def idx(array):
    return struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def idx_pair(path, x, y, pack=bytes):
    write(path, pack(idx(x)))
    write(path.replace("images", "labels").replace("idx3", "idx1"), pack(idx(y)))


def hugging_face(path, x, y, names="0123456789"):
    about = {"info": {"features": {"label": {"names": list(names), "_type": "ClassLabel"}}}}
    columns = {"image": [{"bytes": png(image), "path": None} for image in x], "label": y}
    parquet.write_table(pa.table(columns, metadata={"huggingface": json.dumps(about)}), path)


def listed_pictures(path, x, y, header="file,label\n", row="{n}.png,{label}\n"):
    for number, image in enumerate(x):
        write(f"{path}/images/{number}.png", png(image))
    write(f"{path}/labels.csv", header + "".join(row.format(n=n, label=v) for n, v in enumerate(y)))


def class_folders(path, x, y):
    for number, (image, label) in enumerate(zip(x, y, strict=True)):
        write(f"{path}/{label}/{number}.png", png(image))


TEXTS = {
    "kaggle.csv": kaggle,
    "1x1.csv": lambda x, y: re.sub(
        r"pixel(\d+)", lambda m: "{}x{}".format(*np.add(divmod(int(m[1]), 28), 1)), kaggle(x, y)
    ),
    "no_header.csv": lambda x, y: bare(y, x).to_csv(header=False, index=False),
    "no_header_label_last.csv": lambda x, y: bare(x, y).to_csv(header=False, index=False),
    "no_header_index.csv": lambda x, y: bare(x, y).to_csv(header=False),
    "numbered_columns.csv": lambda x, y: bare(y, x).to_csv(),
    "reversed.csv": lambda x, y: frame(x, y).iloc[:, ::-1].to_csv(index=False),
    "label_in_the_middle.csv": lambda x, y: frame(x, y).iloc[:, np.roll(range(785), 400)].to_csv(),
    "other_label_name.csv": lambda x, y: kaggle(x, y).replace("label", "Ziffer"),
    "index_twice.csv": lambda x, y: frame(x, y).rename_axis("Unnamed: 0").reset_index().to_csv(),
    "stray_column.csv": lambda x, y: frame(x, y).assign(note="a, b").to_csv(index=False),
    "UPPER.CSV": lambda x, y: kaggle(x, y).upper(),
    "windows.csv": lambda x, y: "\ufeff" + kaggle(x, y).replace("\n", "\r\n"),
    "blank_rows.csv": lambda x, y: kaggle(x, y).replace("\n", "\n\n  \n", 9) + "," * 784 + "\n,,\n",
    "title.csv": lambda x, y: "Digits; 2024, all\n\nsheet 1" + "," * 784 + "\n" + kaggle(x, y),
    "trailing_commas.csv": lambda x, y: kaggle(x, y).partition("\n")[2].replace("\n", ",\n"),
    "quoted.csv": lambda x, y: frame(x, y).to_csv(index=False, quoting=1),
    "spaced.csv": lambda x, y: kaggle(x, y).replace(",", ", "),
    "floats.csv": lambda x, y: frame(x, y).astype(float).to_csv(index=False),
    "decimal_commas.csv": lambda x, y: frame((x / 255).round(4), y).to_csv(sep=";", decimal=","),
    "tabs.tsv": lambda x, y: frame(x, y).to_csv(sep="\t", index=False),
    "packed.csv.gz": lambda x, y: gzip.compress(kaggle(x, y).encode()),
    "unpacked_by_a_browser.csv.gz": kaggle,
}
# Each takes a path, images of shape (n, 28, 28) and their labels, and saves them as one split.
FORMS = {
    **{name: lambda p, x, y, text=text: write(p, text(x, y)) for name, text in TEXTS.items()},
    "savetxt.txt": lambda p, x, y: np.savetxt(p, bare(y, x)),
    "table.npy": lambda p, x, y: np.save(p, bare(y, x)),
    "label_last.npy": lambda p, x, y: np.save(p, bare(x / 255, y)),
    "x_train.npy": lambda p, x, y: (np.save(p, x), np.save("y_train.npy", y)),
    "flat.npz": lambda p, x, y: np.savez(p, x=x.reshape(len(x), -1) / 255, y=y.astype(float)),
    "unnamed.npz": lambda p, x, y: np.savez_compressed(p, x[..., None], y[:, None]),
    "channels_first.npz": lambda p, x, y: np.savez(p, images=x[:, None], labels=np.eye(10)[y]),
    "halves.h5": lambda p, x, y: hdf5(p, data=(x / 255).astype(np.float16), target=y.astype("S1")),
    "svhn_order.mat": lambda p, x, y: savemat(
        p,
        {"X": np.moveaxis(x[..., None], 0, -1), "y": np.where(y, y, 10)[:, None]},
        do_compression=True,
    ),
    "rows.mat": lambda p, x, y: savemat(p, {"X": x.reshape(len(x), -1), "y": y}),
    "train-images-idx3-ubyte.gz": lambda p, x, y: idx_pair(p, x, y, gzip.compress),
    "t10k-images.idx3-ubyte": idx_pair,
    "hugging_face.parquet": hugging_face,
    "table.parquet": lambda p, x, y: frame(x, y).set_axis(np.arange(len(y))[::-1]).to_parquet(p),
    "listed": listed_pictures,
    "listed_bare": lambda p, x, y: listed_pictures(p, x, y, "", "{label};images\\{n}.png\r\n"),
    "listed_by_id": lambda p, x, y: listed_pictures(p, x, y, "Class,ID\n", "{label},{n}\n\n"),
}
