"""Finding the padding around images, so that their signatures can ignore it.

Padding is a border of one flat colour that someone added to make an image larger, for example to
bring 28 x 28 digits to 32 x 32.

This code is part of how a signature is computed (see signatures.py). Saved models hold signatures,
so any change to its results is a change to the format of model files.
"""

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import estimate_background

_MIN_PADDED_SIDE = 8  # In pixels. Anything smaller on a flat background is a stroke, not an image.
_MIN_FILLED_SHARE = 0.9  # Over this share of a padded image's pixels differ from its padding.


def estimate_padding_level(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate the grey level of each image's background, or of its padding if it has any.

    Args:
        grey: Grey images, with shape (images, height, width).

    Returns:
        One level for each image. It is the median of the four corners, unless the corners disagree
        and one edge is flat. That edge is then taken to be padding on one side only.
    """
    levels = estimate_background(grey)
    in_doubt = np.flatnonzero((levels != grey[:, 0, 0]) & (levels != grey[:, -1, -1]))
    edges = grey[in_doubt, 0], grey[in_doubt, :, 0], grey[in_doubt, -1], grey[in_doubt, :, -1]
    for edge in edges:
        is_flat = (edge == edge[:, :1]).all(axis=1)
        levels[in_doubt[is_flat]] = edge[is_flat, 0]
    return levels


def remove_padding(
    foreground: NDArray[np.float32], used_rows: NDArray[np.bool_], used_columns: NDArray[np.bool_]
) -> list[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """Find the images that are padded in another colour than their own background, and crop them.

    Args:
        foreground: Grey images less their `estimate_padding_level`, so that padding is zero.
        used_rows: For each image, a mask of its rows of pixels that aren't all zero.
        used_columns: The same for its columns.

    Returns:
        A pair for each group of images that have the same padding: their indices in `foreground`,
        and the images without the padding. The other images are in no group.
    """
    top, bottom = _find_span(used_rows)
    left, right = _find_span(used_columns)
    boxes = np.stack([top, bottom, left, right], axis=1)
    is_padded = _are_padded(foreground, boxes)
    if not is_padded.any():
        return []
    groups = []
    for box in np.unique(boxes[is_padded], axis=0):
        indices = np.flatnonzero(is_padded & (boxes == box).all(axis=1))
        top, bottom, left, right = box
        inside = foreground[indices, top:bottom, left:right]
        # A rectangle of one colour is a shape that the image shows, and not a padded image.
        is_varied = np.ptp(inside, axis=(1, 2)) > 0
        if is_varied.any():
            groups.append((indices[is_varied], inside[is_varied]))
    return groups


def _find_span(used: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each row of a mask, find the index of its first True, and the index after its last."""
    return used.argmax(axis=1), used.shape[1] - used[:, ::-1].argmax(axis=1)


def _are_padded(foreground: NDArray[np.float32], boxes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Decide whether the box around each image's nonzero pixels holds a whole image of its own."""
    count, height, width = foreground.shape
    top, bottom, left, right = boxes.T
    box_height = bottom - top
    box_width = right - left
    is_padded = (box_height < height) | (box_width < width)
    is_padded &= np.minimum(box_height, box_width) >= _MIN_PADDED_SIDE

    # The box around a digit has zeros in its corners, and many more inside. In the box around a
    # padded image, a pixel has the padding's colour only by chance.
    filled_corners = np.zeros(count, int)
    for row in (top, bottom - 1):
        for column in (left, right - 1):
            filled_corners += foreground[np.arange(count), row, column] != 0
    is_padded &= filled_corners >= 2

    # Counting every pixel is slow, so it is done only where the corners leave a doubt.
    in_doubt = np.flatnonzero(is_padded & (filled_corners < 4))
    filled_pixels = np.count_nonzero(foreground[in_doubt], axis=(1, 2))
    area = box_height * box_width
    is_padded[in_doubt] = filled_pixels > _MIN_FILLED_SHARE * area[in_doubt]
    return is_padded
