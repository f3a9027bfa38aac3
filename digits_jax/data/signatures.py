"""Image signatures, by which duplicate images are found even if they were saved differently.

A signature is a perceptual hash. An ordinary hash changes completely when one pixel changes. A
perceptual hash is a short list of numbers that stays nearly the same as long as the image looks the
same. So two images count as duplicates when their signatures are close together.

Each step in making a signature removes something that a duplicate may differ in:

1. Turn the image grey, which removes its colour.
2. Subtract the background, which removes its brightness and any padding around it.
3. Take a few Fourier coefficients. Each says how much the image holds of one wave, which is a
   pattern of stripes with a certain spacing and direction. The waves are measured from the centre
   of what the image shows, which removes any shift.
4. Scale the result to a fixed length, which removes the contrast.

Inverting an image only changes the sign of its signature, so the search tries both signs.

Saved models hold signatures. Any change to how they are computed, even to the order of the
floating-point operations, is therefore a change to the format of model files.
"""

import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digits_jax.data.padding import estimate_padding_level, remove_padding
from digits_jax.data.radius_search import find_first_within_radius
from digits_jax.pictures.pixels import Pixels, grey_levels, split_into_blocks
from digits_jax.pictures.text_lines import group_rows, measure_widths

# One row for each image: a vector of 16 numbers, and then the kind of the image.
Signatures = NDArray[np.int8]

_VECTOR_SIZE = 16
_KIND_COLUMN = _VECTOR_SIZE
NO_SIGNATURES: Signatures = np.zeros((0, _VECTOR_SIZE + 1), np.int8)
_VECTOR_NORM = 127  # The vector is scaled to this length, the largest that fits in a signed byte.
_LOWEST_FREQUENCY = 0.3  # In radians a pixel.
_HIGHEST_FREQUENCY = 2.2

# The kinds of image.
_PHOTO = 0
_PLAIN = 1  # Ink on a plain background.
_FEW_LEVELS = 2  # The same, but stored with few grey levels.

# For each kind, how far a duplicate's vector may be from the original's, as a share of its length.
# Different digits on a plain background can be very alike, but different photographs never are.
# Rounding to a few grey levels moves a vector further than rounding to bytes does.
_TOLERANCES = {_PHOTO: 0.15, _PLAIN: 0.04, _FEW_LEVELS: 0.07}

# A pixel is background if its energy is at most this share of the highest in its image.
_BACKGROUND_ENERGY = 0.02
_PLAIN_SHARE = 0.6  # An image is plain if more than this share of its pixels are background.
_SAMPLED_PIXELS = 128  # About this many pixels of an image are looked at to decide that.
_MIN_PHOTO_SIDE = 24  # In pixels. A smaller image has too little background to tell its kind.
_MAX_FEW_LEVELS = 33  # As in the range 0 to 32.
_IMAGES_TO_COUNT_LEVELS_IN = 4

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # A large odd number, which mixes bits well.


def compute_signatures(images: NDArray[Any], *, equal_weights: bool = False) -> Signatures:
    """Compute the signature of each image.

    Args:
        images: The images, with shape (images, height, width, channels).
        equal_weights: Whether grey is the plain mean of the channels, and not the usual weighted
            sum, in which green counts most.

    Returns:
        An array of shape (images, 17).
    """
    signatures = np.zeros((len(images), _VECTOR_SIZE + 1), np.int8)
    if images.dtype == object:  # They are lines, so those of each width are taken together.
        for _, lines in group_rows(measure_widths(images)):
            same_width = np.stack(list(images[lines]))
            signatures[lines] = compute_signatures(same_width, equal_weights=equal_weights)
        return signatures
    for rows in split_into_blocks(images):
        block = images[rows]
        if equal_weights:
            block = _sum_channels(block)  # The sum will do, since a signature ignores contrast.
        signatures[rows] = _compute_grey_signatures(grey_levels(block))
    return signatures


def mix_in_labels(signatures: Signatures, labels: NDArray[np.str_]) -> Signatures:
    """Make the signatures of lines match only if their labels have the same digits.

    Two cells of one form can look almost the same, apart from a small number somewhere in each. So
    a checksum of the digits chooses which of a vector's signs to flip. That keeps the distance
    between two lines with the same digits, and nearly always moves other lines far apart.

    Args:
        signatures: The signature of each line.
        labels: The string of each line.

    Returns:
        The new signatures.
    """
    digits = ["".join(filter(str.isdecimal, label)) for label in labels.tolist()]
    checksums = np.array([zlib.crc32(text.encode()) for text in digits], np.int64)
    is_flipped = (checksums[:, None] >> np.arange(_VECTOR_SIZE)) % 2 == 1
    mixed = signatures.copy()
    mixed[:, :_VECTOR_SIZE][is_flipped] *= -1
    return mixed


def are_duplicates(queries: Signatures, known: Signatures) -> NDArray[np.bool_]:
    """Find which images are duplicates of known ones.

    Args:
        queries: The signatures of the images to look up.
        known: The signatures to look them up in.

    Returns:
        A mask that is True for each query that is a duplicate of any known image.
    """
    return find_first_duplicate(queries, known) < len(known)


def find_first_duplicate(queries: Signatures, known: Signatures) -> NDArray[np.intp]:
    """Find the first known image that each image is a duplicate of.

    Args:
        queries: The signatures of the images to look up.
        known: The signatures to look them up in.

    Returns:
        For each query, the lowest row of `known` that matches it, or `len(known)` if none does.
    """
    # Search only the first of equal vectors. Otherwise, with many blank images, every blank query
    # would be compared with every known blank.
    known_rows = _find_distinct_rows(known)
    points = known[known_rows, :_VECTOR_SIZE].astype(np.float32)
    points = np.concatenate([points, -points])  # An inverted duplicate has the opposite sign.
    known_rows = np.tile(known_rows, 2)

    first = np.full(len(queries), len(known))
    for kind, tolerance in _TOLERANCES.items():
        rows = np.flatnonzero(queries[:, _KIND_COLUMN] == kind)
        vectors = queries[rows, :_VECTOR_SIZE].astype(np.float32)
        radius = tolerance * _VECTOR_NORM
        first[rows] = find_first_within_radius(vectors, points, known_rows, radius, len(known))
    return first


def are_far_apart(first: Signatures, second: Signatures) -> NDArray[np.bool_]:
    """Compare two signatures of each image, to see whether both are worth keeping.

    Args:
        first: One signature for each image.
        second: Another signature for each of the same images.

    Returns:
        A mask that is True where the two are more than half of the second's tolerance apart.
    """
    differences = first[:, :_VECTOR_SIZE].astype(np.float32) - second[:, :_VECTOR_SIZE]
    distances = np.linalg.norm(differences, axis=1)
    tolerances = np.array(list(_TOLERANCES.values()))[second[:, _KIND_COLUMN]]
    return distances > tolerances * _VECTOR_NORM / 2


def _find_distinct_rows(signatures: Signatures) -> NDArray[np.intp]:
    """Find the first row that has each distinct vector."""
    # Sorting numbers is much faster than sorting rows, so hash each vector's 16 bytes to a number.
    halves = np.ascontiguousarray(signatures[:, :_VECTOR_SIZE]).view(np.uint64)
    hashes = halves[:, 0] * _HASH_MULTIPLIER + halves[:, 1]
    _, first_rows = np.unique(hashes, return_index=True)
    return first_rows


def _sum_channels(images: Pixels) -> NDArray[np.float32]:
    """Add up the channels of each pixel, which leaves one channel."""
    channels = images.shape[3]
    pixels = images.astype(np.float32).reshape(-1, channels)
    return (pixels @ np.ones(channels, np.float32)).reshape(*images.shape[:3], 1)


def _compute_grey_signatures(grey: NDArray[np.float32]) -> Signatures:
    """Compute the signatures of grey images, which have shape (images, height, width)."""
    count, height, width = grey.shape
    foreground = grey - estimate_padding_level(grey)[:, None, None]
    energy = np.square(foreground)  # A pixel's energy is its squared distance from the background.
    # A product with a vector of ones is a sum, and is faster than `sum` along so short an axis.
    row_energy = (energy.reshape(-1, width) @ np.ones(width, np.float32)).reshape(count, height)
    column_energy = np.ones(height, np.float32) @ energy

    vectors = _compute_vectors(foreground, _find_centres(row_energy, column_energy))
    kinds = _classify_images(grey, energy)
    signatures = np.column_stack([vectors.round(), kinds]).astype(np.int8)

    # If padding has another colour than the image's own background, it was the padding that was
    # subtracted above. Start again on what is inside it.
    for rows, unpadded in remove_padding(foreground, row_energy > 0, column_energy > 0):
        signatures[rows] = _compute_grey_signatures(unpadded)
    return signatures


def _find_centres(
    row_energy: NDArray[np.float32], column_energy: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Find the row and the column of each image's centre of energy."""
    total = row_energy.sum(axis=1) + 1e-12  # A blank image has no energy to divide by.
    row_moments = row_energy @ np.arange(row_energy.shape[1])
    column_moments = column_energy @ np.arange(column_energy.shape[1])
    return np.stack([row_moments, column_moments], axis=1) / total[:, None]


def _compute_vectors(
    foreground: NDArray[np.float32], centres: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Compute each image's Fourier coefficients about its centre, as a vector of fixed length."""
    count, height, width = foreground.shape
    frequencies, waves = _make_waves(height, width)
    coefficients = (foreground.reshape(count, -1) @ waves).view(np.complex64)
    # Moving the origin to the centre turns each complex coefficient by an angle.
    angles = (centres @ frequencies).astype(np.float32)
    coefficients *= np.cos(angles) + 1j * np.sin(angles)
    # The 16 complex coefficients are 32 numbers. Adding each low frequency to a high one leaves 16.
    vectors = coefficients.view(np.float32).reshape(count, 2, _VECTOR_SIZE).sum(axis=1)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3  # A blank's own norm is zero.
    vectors *= _VECTOR_NORM / norms
    return vectors


def _classify_images(grey: NDArray[np.float32], energy: NDArray[np.float32]) -> NDArray[Any]:
    """Give each image its kind, which decides how close a duplicate's signature must be."""
    count, height, width = grey.shape
    # The step is made odd, so that in an image of even width it doesn't skip every other column.
    step = max(1, height * width // _SAMPLED_PIXELS) | 1
    sample = energy.reshape(count, -1)[:, ::step]
    is_background = sample <= _BACKGROUND_ENERGY * sample.max(axis=1, keepdims=True)
    is_plain = np.mean(is_background, axis=1) > _PLAIN_SHARE
    kinds = np.where(is_plain, _PLAIN, _PHOTO)
    if min(height, width) < _MIN_PHOTO_SIDE:
        kinds[:] = _PLAIN
    elif len(np.unique(grey[:_IMAGES_TO_COUNT_LEVELS_IN])) <= _MAX_FEW_LEVELS:
        kinds[is_plain] = _FEW_LEVELS
    return kinds


@lru_cache(maxsize=8)
def _make_waves(height: int, width: int) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Make the waves that images of one size are measured against.

    Returns:
        Their frequencies down and across, with shape (2, 16), and their values, with shape
        (pixels, 32). Each wave has two columns there: its real part and its imaginary part.
    """
    magnitudes = np.geomspace(_LOWEST_FREQUENCY, _HIGHEST_FREQUENCY, _VECTOR_SIZE)
    # Each wave is turned from the last by the golden angle, which spreads the directions evenly.
    directions = np.arange(_VECTOR_SIZE) * np.pi * (3 - np.sqrt(5))
    frequencies = magnitudes * np.stack([np.sin(directions), np.cos(directions)])
    positions = np.indices((height, width)).reshape(2, -1).T
    # An image holds less of each finer wave. Weighting by frequency makes them all count alike.
    waves = magnitudes * np.exp(-1j * (positions @ frequencies))
    return frequencies, waves.astype(np.complex64).view(np.float32)
