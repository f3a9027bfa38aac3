"""A short signature for each image, which its copies share even if they were saved differently.

The signature is a few Fourier coefficients of the image, taken in grey, after subtracting the
background and around the centre of what is left. So colour, padding and brightness drop out.
Scaling it to length 1 removes the contrast, and inverting an image only changes its sign.

Saved models hold these signatures, so any change to how they are made is a change of format.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.pictures.pixels import Pixels, blocks, corner_level, grey_levels

# A row for each image: 16 numbers, and then its kind.
Signatures = NDArray[np.int8]

_LENGTH = 16
_SCALE = 127
_PHOTO, _PLAIN, _FEW_LEVELS = range(3)
# For each kind, how far a copy's signature of length 1 may be from its original's. Different digits
# on a plain background can be very alike, and different photographs never are. Rounding to a few
# grey levels moves a signature further than rounding to bytes does.
_TOLERANCES = {_PHOTO: 0.15, _PLAIN: 0.04, _FEW_LEVELS: 0.07}
_MOST_LEVELS = 33
_SMALLEST_PHOTO = 24  # Pixels on a side. A smaller digit leaves too little background to tell.
_SMALLEST_PADDED = 8  # Pixels on a side. Anything smaller on a flat background is a stroke.
_LARGE_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)  # It mixes two halves into one hash.
_FEW = 128  # So few queries are simply compared with every candidate.


def signatures(images: Pixels, *, equal_weights: bool = False) -> Signatures:
    """The signature of each of `images`, which have shape (images, height, width, channels).

    With `equal_weights`, grey is the mean of the channels, and not their usual weighted sum.
    """
    found = np.zeros((len(images), _LENGTH + 1), np.int8)
    for rows in blocks(images):
        block = images[rows]
        if equal_weights:
            channels = block.astype(np.float32).reshape(-1, block.shape[3])
            block = (channels @ np.ones(block.shape[3], np.float32)).reshape(*block.shape[:3], 1)
        found[rows] = _of_grey(grey_levels(block))
    return found


def are_duplicates(queries: Signatures, known: Signatures) -> NDArray[np.bool_]:
    """For each of `queries`, whether it is a copy of any of the `known` images."""
    return first_duplicate(queries, known) < len(known)


def are_far_apart(first: Signatures, second: Signatures) -> NDArray[np.bool_]:
    """For each row, whether the two signatures are over half of their tolerance apart."""
    distances = np.linalg.norm(first[:, :_LENGTH].astype(np.float32) - second[:, :_LENGTH], axis=1)
    tolerances = np.array(list(_TOLERANCES.values()))[second[:, _LENGTH]]
    return distances > tolerances * _SCALE / 2


def first_duplicate(queries: Signatures, known: Signatures) -> NDArray[np.intp]:
    """For each of `queries`, the first row of `known` that it is a copy of, or `len(known)`."""
    # Only the first of equal signatures is kept, or many blanks would each be compared with all.
    halves = np.ascontiguousarray(known[:, :_LENGTH]).view(np.uint64)
    _, numbers = np.unique(halves[:, 0] * _LARGE_ODD_NUMBER + halves[:, 1], return_index=True)
    points = known[numbers, :_LENGTH].astype(np.float32)
    points = np.concatenate([points, -points])  # An inverted copy has the opposite sign.
    numbers = np.tile(numbers, 2)
    first = np.full(len(queries), len(known))
    for kind, tolerance in _TOLERANCES.items():
        rows = np.flatnonzero(queries[:, _LENGTH] == kind)
        wanted = queries[rows, :_LENGTH].astype(np.float32)
        first[rows] = _first_near(wanted, points, numbers, tolerance * _SCALE, len(known))
    return first


def _first_near(
    queries: NDArray[np.float32],
    points: NDArray[np.float32],
    numbers: NDArray[np.intp],
    radius: float,
    none: int,
) -> NDArray[np.intp]:
    """The lowest number of a point within `radius` of each query, or else `none`.

    As in a k-d tree, the queries are halved along one axis, and each half keeps only the points
    that are in its reach. SciPy's tree takes longer to import than this takes to run.
    """
    first = np.full(len(queries), none)
    if not len(queries) or not len(points):
        return first
    if len(queries) <= _FEW:
        # |q - p|^2 <= r^2, rearranged so that the large step is one matrix product.
        closeness = queries @ points.T - np.vecdot(points, points) / 2
        needed = (np.vecdot(queries, queries) - radius**2) / 2
        rows = np.flatnonzero(closeness.max(1) >= needed)
        near = closeness[rows] >= needed[rows, None]
        first[rows] = np.where(near, numbers, none).min(1)
        return first
    axis = queries[:: len(queries) // 64].std(0).argmax()
    along = np.ascontiguousarray(points[:, axis])
    for half in np.array_split(np.argsort(queries[:, axis]), 2):
        low, high = queries[half[[0, -1]], axis]
        reach = np.flatnonzero((along >= low - radius) & (along <= high + radius))
        first[half] = _first_near(
            queries[half], points.take(reach, 0), numbers[reach], radius, none
        )
    return first


def _of_grey(grey: NDArray[np.float32]) -> Signatures:
    """The signatures of images of shape (images, height, width)."""
    count, height, width = grey.shape
    content = grey - _background(grey)[:, None, None]
    energy = np.square(content)
    by_row = (energy.reshape(-1, width) @ np.ones(width, np.float32)).reshape(count, height)
    by_column = np.ones(height, np.float32) @ energy
    total = by_row.sum(1) + 1e-12
    centres = np.stack([by_row @ np.arange(height), by_column @ np.arange(width)], 1)
    centres /= total[:, None]

    frequencies, waves = _waves(height, width)
    coefficients = (content.reshape(count, -1) @ waves).view(np.complex64)
    phases = (centres @ frequencies).astype(np.float32)
    coefficients *= np.cos(phases) + 1j * np.sin(phases)  # This moves the origin to the centre.
    # Each low frequency is added to a high one, which halves the length.
    vectors = coefficients.view(np.float32).reshape(count, 2, _LENGTH).sum(1)
    vectors *= _SCALE / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3)

    sample = energy.reshape(count, -1)[:, :: max(1, height * width // 128) | 1]
    plain = np.mean(sample <= 0.02 * sample.max(1, keepdims=True), 1) > 0.6
    kinds = np.where(plain, _PLAIN, _PHOTO)
    if min(height, width) < _SMALLEST_PHOTO:
        kinds[:] = _PLAIN
    elif len(np.unique(grey[:4])) <= _MOST_LEVELS:
        kinds[plain] = _FEW_LEVELS
    found = np.column_stack([vectors.round(), kinds]).astype(np.int8)

    for rows, inside in _padded(content, by_row > 0, by_column > 0):
        found[rows] = _of_grey(inside)
    return found


def _background(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """The level of each image's corners, or that of its padding if only one side has any."""
    level = corner_level(grey)
    rows = np.flatnonzero((level != grey[:, 0, 0]) & (level != grey[:, -1, -1]))
    for edge in (grey[rows, 0], grey[rows, :, 0], grey[rows, -1], grey[rows, :, -1]):
        flat = (edge == edge[:, :1]).all(1)
        level[rows[flat]] = edge[flat, 0]
    return level


def _padded(
    content: NDArray[np.float32], used_rows: NDArray[np.bool_], used_columns: NDArray[np.bool_]
) -> list[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """The images that are padded with a colour other than their own background's, without it.

    They come in groups of one size, each with its rows in `content`.
    """
    count, height, width = content.shape
    top, bottom = used_rows.argmax(1), height - 1 - used_rows[:, ::-1].argmax(1)
    left, right = used_columns.argmax(1), width - 1 - used_columns[:, ::-1].argmax(1)
    framed = (bottom - top + 1 < height) | (right - left + 1 < width)
    framed &= np.minimum(bottom - top, right - left) + 1 >= _SMALLEST_PADDED
    # The box around a digit has background in its corners, and much more inside. In the box around
    # a padded image, only the odd pixel has the padding's colour.
    corners = [(top, left), (top, right), (bottom, left), (bottom, right)]
    filled = sum(content[np.arange(count), y, x] != 0 for y, x in corners)
    framed &= filled >= 2
    unsure = np.flatnonzero(framed & (filled < 4))
    area = (bottom - top + 1) * (right - left + 1)
    framed[unsure] = np.count_nonzero(content[unsure], axis=(1, 2)) > 0.9 * area[unsure]
    if not framed.any():
        return []
    boxes, groups = np.stack([top, bottom + 1, left, right + 1], 1), []
    for box in np.unique(boxes[framed], axis=0):
        rows = np.flatnonzero(framed & (boxes == box).all(1))
        inside = content[rows, box[0] : box[1], box[2] : box[3]]
        varied = np.ptp(inside, axis=(1, 2)) > 0  # A solid rectangle is a shape, not an image.
        if varied.any():
            groups.append((rows[varied], inside[varied]))
    return groups


@cache
def _waves(height: int, width: int) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """The frequencies, in radians a pixel, and their waves as pairs of columns: real, imaginary."""
    speeds = np.geomspace(0.3, 2.2, _LENGTH)
    angles = np.arange(_LENGTH) * np.pi * (3 - np.sqrt(5))  # The golden angle spreads them evenly.
    frequencies = speeds * np.stack([np.sin(angles), np.cos(angles)])
    places = np.indices((height, width)).reshape(2, -1).T
    # An image has less of each finer wave, so weighting by speed makes them all count alike.
    waves = speeds * np.exp(-1j * (places @ frequencies))
    return frequencies, waves.astype(np.complex64).view(np.float32)
