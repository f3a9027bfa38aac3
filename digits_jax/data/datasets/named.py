"""The table of the names that `config.data.source` accepts instead of a path.

To add a data set, write a function that loads its splits, and give it a name here.
"""

from collections import ChainMap
from collections.abc import Callable
from typing import Any

from digits_jax.data.dataset import RawSplit
from digits_jax.data.datasets import handwriting, mnist, svhn, svhn_numbers
from digits_jax.runtime.progress import Progress

# A loader takes a function to report its progress to, and returns the data set's splits by name.
Loader = Callable[[Progress], dict[str, RawSplit]]

NAMED: dict[str, Loader] = {
    # MNIST ships with the package, so it has no progress to report.
    "mnist": lambda progress: mnist.load_official(),
    "mnist_42k": lambda progress: mnist.load_kaggle_sized(),
    "svhn": svhn.load_official,
    "svhn_extra": svhn.load_with_extra,
    "svhn_grey": svhn.load_grey_subset,
    "handwriting": handwriting.load_splits,
}

# These are for the sequence task only. Their loaders also take a height, and give lines of it.
LineLoader = Callable[[Progress, int], dict[str, RawSplit]]

NAMED_LINES: dict[str, LineLoader] = {"svhn_numbers": svhn_numbers.load_splits}

NAMES = ChainMap[str, Any](NAMED_LINES, NAMED)  # This is a view of both tables.
