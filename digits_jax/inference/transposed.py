"""Noticing that a table's images are stored transposed, column by column.

A model is unsure of digits that lie on their sides. If it is far surer once they are transposed,
the table must have been stored that way.
"""

import numpy as np
from numpy.typing import NDArray

from digits_jax.errors import DataError
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.inference.inputs import ModelInput
from digits_jax.ops.sampling import sample_evenly
from digits_jax.pictures.pixels import transpose_images

_FEWEST_ROWS = 32  # A mean confidence over fewer images says too little.
_MOST_ROWS_TRIED = 128
_SURE = 0.93  # A model that is this sure of the images as they are needn't try them transposed.
_FAIRLY_SURE = 0.75
# A model is far surer if its confidence rises by this much, or its doubt falls to this share.
_RISE = 0.15
_DOUBT_LEFT = 1 / 3


def check_orientation(
    model: TrainedModel, table: ModelInput, probabilities: NDArray[np.float32]
) -> tuple[ModelInput, NDArray[np.float32]]:
    """Turn or refuse a table whose images seem to be transposed.

    Args:
        model: The model.
        table: One input. It says whether it may be transposed, and what to do if it is.
        probabilities: The model's probabilities for its images as they are.

    Returns:
        The input and its probabilities: unchanged, transposed, or replaced by an error.

    Raises:
        DataError: The user must say which way is meant, and the input is no file.
    """
    count, height, width, _ = table.images.shape
    if not table.action_if_transposed or count < _FEWEST_ROWS or height != width:
        return table, probabilities
    as_given = sample_evenly(probabilities, _MOST_ROWS_TRIED).max(axis=1).mean()
    if as_given >= _SURE:
        return table, probabilities
    turned_sample = transpose_images(sample_evenly(table.images, _MOST_ROWS_TRIED))
    turned = np.exp(model.log_probabilities(turned_sample).max(axis=1)).mean()
    is_far_surer = turned > as_given + _RISE or 1 - turned < _DOUBT_LEFT * (1 - as_given)
    if not is_far_surer or turned < _FAIRLY_SURE:
        return table, probabilities

    if table.action_if_transposed == "turn":
        images = transpose_images(table.images)
        return table._replace(images=images), np.exp(model.log_probabilities(images))
    error = (
        f"{table.file or 'The array'}: it seems that the images are transposed (stored column"
        f" by column). The model is {turned:.0%} sure of them so, and otherwise {as_given:.0%}."
        " If they are, add --config.data.pixel_order=columns\nTo read them as they are, add"
        ' --config.data.pixel_order=rows\nIn Python, pass {"data.pixel_order": ...} after them.'
    )
    if not table.file:
        raise DataError(error)
    return ModelInput(table.file, table.images[:0], [], error), probabilities[:0]
