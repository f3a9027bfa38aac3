"""Reads a MATLAB file (`.mat`), which holds named arrays that MATLAB calls variables.

The first axis of an array usually counts the images. But in some files, such as those of the SVHN
data set of house numbers, the last axis does: their shape is (height, width, channels, images).
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray
from scipy.io import loadmat

from digits_jax.data.dataset import RawSplit
from digits_jax.data.readers.limits import check_size
from digits_jax.data.readers.mat_headers import read_variable_shapes
from digits_jax.data.readers.named_arrays import read_named_arrays
from digits_jax.pictures.pixels import MAX_CHANNELS


def read(path: Path, data: ConfigDict) -> dict[str, RawSplit]:
    """Read a MATLAB file.

    Args:
        path: The file, in one of MATLAB's formats 5 to 7.
        data: The `config.data` section of the config.

    Returns:
        The splits that the variables' names give, or else one split called `train`. In each, the
        first axis counts the images.

    Raises:
        ValueError: The file is damaged or in another format, or its images can't be found.
    """
    shapes = read_variable_shapes(path)
    splits = read_named_arrays(shapes, lambda name: _load_variable(path, name, shapes[name]), data)
    return {name: _move_image_axis_first(split) for name, split in splits.items()}


def _load_variable(path: Path, name: str, shape: tuple[int, ...] | None) -> NDArray[Any]:
    """Load one variable with SciPy, if the `shape` from its header shows that this is safe."""
    if shape is None:
        raise ValueError("it is damaged, or not an array of real numbers.")
    check_size(math.prod(shape))
    return np.asarray(loadmat(path, variable_names=[name])[name])


def _move_image_axis_first(split: RawSplit) -> RawSplit:
    """If the last axis counts the images, move it to the front."""
    images = split.images
    num_labels = 0 if split.labels is None else split.labels.size
    third_axis_is_channels = images.ndim == 4 and images.shape[2] <= MAX_CHANNELS
    only_last_axis_matches_labels = (
        num_labels > 0
        and images.ndim > 1
        and images.shape[-1] == num_labels
        and images.shape[0] != num_labels
    )
    if third_axis_is_channels or only_last_axis_matches_labels:
        images = np.moveaxis(images, -1, 0)
    return RawSplit(images, split.labels)
