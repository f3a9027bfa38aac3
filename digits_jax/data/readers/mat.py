"""MATLAB's files. The images lie along the first axis or, as in SVHN's, along the last."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from scipy.io import loadmat

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers import refuse_oversize
from digits_jax.data.readers.mat_headers import variable_shapes
from digits_jax.data.readers.names import from_keys


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    shapes = variable_shapes(path)

    def fetch(key: str) -> NDArray[Any]:
        if (shape := shapes[key]) is None:
            raise ValueError("it is damaged, or not an array of real numbers.")
        refuse_oversize(math.prod(shape))
        return np.asarray(loadmat(path, variable_names=[key])[key])

    return {name: _usual(split) for name, split in from_keys(shapes, fetch, data).items()}


def _usual(split: RawSplit) -> RawSplit:
    images, labels = split.images, split.labels
    last = images.ndim == 4 and images.shape[2] <= 4
    if labels is not None and labels.size:
        last |= images.ndim > 1 and images.shape[-1] == labels.size != len(images)
    return RawSplit(np.moveaxis(images, -1, 0) if last else images, labels)
