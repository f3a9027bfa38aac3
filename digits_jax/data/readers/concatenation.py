"""Joins the parts of a split that were read separately, such as from several files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.dataset import RawSplit
from digits_jax.pictures.files import PictureFiles


def concatenate_raw_splits(parts: Sequence[RawSplit]) -> RawSplit:
    """Join several splits into one.

    Args:
        parts: One or more splits, whose images have the same height and width.

    Returns:
        A split with all their images and labels in order, and the first part's `origin`. If some
        parts are grey and others are in colour, all the images are in colour.
    """
    if len(parts) == 1:
        return parts[0]
    # The largest shape is the one with the most channels. Broadcasting a grey image to it repeats
    # the image's one channel.
    image_shape = max(part.images.shape[1:] for part in parts)
    images = [np.broadcast_to(part.images, (len(part.images), *image_shape)) for part in parts]
    return RawSplit(
        images=np.concatenate(images),
        labels=_concatenate_labels(parts),
        origin=parts[0].origin,
        pictures=PictureFiles.concatenate([part.pictures for part in parts]),
    )


def _concatenate_labels(parts: Sequence[RawSplit]) -> NDArray[Any] | None:
    """Join the labels of the parts that have any."""
    labels = [part.labels for part in parts if part.labels is not None]
    if not labels:
        return None
    # A mask says which images have no label, and the ordinary `np.concatenate` would lose it.
    if any(np.ma.is_masked(array) for array in labels):
        return np.ma.concatenate(labels)
    return np.concatenate(labels)
