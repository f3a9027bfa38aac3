"""From `config.data` to a data set."""

from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

from digits_jax.data import mnist, svhn
from digits_jax.data.dataset import Dataset, RawSplit, settle
from digits_jax.data.readers import read_file
from digits_jax.data.splits import split_off
from digits_jax.errors import DataError, suggestion
from digits_jax.progress import Progress, no_progress

NAMED: dict[str, Callable[[Progress], dict[str, RawSplit]]] = {
    "mnist": lambda _: mnist.official(),
    "mnist_42k": lambda _: mnist.kaggle_sized(),
    "svhn": svhn.official,
    "svhn_grey": svhn.grey_subset,
}


def load_dataset(data: ConfigDict, progress: Progress = no_progress) -> Dataset:
    class_names, splits = settle(_read(data.source, progress), data.source)
    for name, fraction in (("test", data.test_fraction), ("validation", data.validation_fraction)):
        if name not in splits and (fraction or name == "test"):
            splits["train"], splits[name] = split_off(
                splits["train"], fraction, stratify=data.stratify
            )
    return Dataset(class_names, **splits)


def _read(source: str, progress: Progress) -> dict[str, RawSplit]:
    if source in NAMED:
        return NAMED[source](progress)
    if (path := Path(source).expanduser()).exists():
        return read_file(path)
    raise DataError(
        f"There is no data set or file '{source}'.{suggestion(source, NAMED)}"
        f" The data sets are {', '.join(NAMED)}."
    )
