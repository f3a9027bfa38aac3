"""The built-in augmentation: random distortions that leave a digit the same digit."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from ml_collections import ConfigDict

from digits_jax.models.preprocess import average_over_lines
from digits_jax.models.shapes import ColumnMask, Images
from digits_jax.ops.shards import run_on_each_shard

# The fields of `config.augment` that give a distortion's strength. All but the last move pixels.
DISTORTIONS = ("rotation", "zoom", "shear", "shift", "polarity")


def distortions_in_use(config: ConfigDict) -> frozenset[str]:
    """Name the distortions that a config asks for.

    Args:
        config: `config.augment`.

    Returns:
        The names of those whose strength is above 0.
    """
    return frozenset(name for name in DISTORTIONS if config[name])


def distort(
    images: Images,
    in_use: frozenset[str],
    strengths: Mapping[str, ArrayLike],
    key: Array,
    mask: ColumnMask | None = None,
) -> Images:
    """Distort each image of a batch by its own random amounts.

    Args:
        images: Preprocessed images.
        in_use: The distortions whose strength is above 0. The others cost nothing.
        strengths: The strength of each of `DISTORTIONS`.
        key: The step's random key.
        mask: If the images are padded lines, which of their columns are not padding.

    Returns:
        The distorted images.
    """
    if not in_use:
        return images
    # Each image gets seven random numbers between -1 and 1. The first is for its polarity.
    draws = jax.random.uniform(key, (7, len(images), 1, 1), minval=-1)
    if in_use - {"polarity"}:
        size = images.shape[1:3]
        if mask is None:
            rows, columns = _source_positions(size, size[1], draws[1:], strengths)
        else:
            rows, columns = _source_positions_in_lines(size, mask, draws[1:], strengths)
        images = run_on_each_shard(_resample, (images, rows, columns))
    if "polarity" in in_use:
        # Reflecting an image's values about their mean exchanges its light and dark.
        if mask is None:
            means = images.mean((1, 2, 3), keepdims=True)
        else:
            means = average_over_lines(images, mask)
        inverted = 2 * means - images
        is_chosen = (draws[0, ..., None] + 1) / 2 < strengths["polarity"]
        images = jnp.where(is_chosen, inverted, images)
    return images


def _source_positions(
    size: tuple[int, ...], width: Any, draws: Array, strengths: Mapping[str, ArrayLike]
) -> tuple[Array, Array]:
    """Compute the row and the column that each new pixel is read from: an affine map.

    `size` is the height and width of the batch's array, and `width` is that of each image in it.
    """
    height, _ = size
    turn, stretch_y, stretch_x, slant, move_y, move_x = draws
    # Positions are measured from the middle of the image.
    _, y, x = np.indices((1, *size), np.float32)
    y = y - (height - 1) / 2
    x = x - (width - 1) / 2

    y = y * (1 + strengths["zoom"] * stretch_y)
    x = x * (1 + strengths["zoom"] * stretch_x) + strengths["shear"] * slant * y
    angle = jnp.deg2rad(strengths["rotation"]) * turn
    turned_y = jnp.cos(angle) * y - jnp.sin(angle) * x
    turned_x = jnp.sin(angle) * y + jnp.cos(angle) * x

    rows = turned_y + (height - 1) / 2 + height * (strengths["shift"] * move_y)
    columns = turned_x + (width - 1) / 2 + width * (strengths["shift"] * move_x)
    return rows, columns


def _source_positions_in_lines(
    size: tuple[int, ...], mask: ColumnMask, draws: Array, strengths: Mapping[str, ArrayLike]
) -> tuple[Array, Array]:
    """Do what `_source_positions` does, but keep the ends of a long line inside the picture."""
    height, _ = size
    widths = mask.sum(axis=1).reshape(-1, 1, 1)
    # Turning, stretching or shifting moves a line's ends by a share of its width. Weaken those
    # three, so that the ends move no further than the sides of a square image would.
    weakening = jnp.minimum(1, height / widths)
    turn, stretch_y, stretch_x, slant, move_y, move_x = draws
    weakened = [
        turn * weakening,
        stretch_y,
        stretch_x * weakening,
        slant,
        move_y,
        move_x * weakening,
    ]
    rows, columns = _source_positions(size, widths, jnp.stack(weakened), strengths)
    return rows, jnp.minimum(columns, widths - 1)  # No pixel is read from the padding.


def _resample(images: Images, rows: Array, columns: Array) -> Images:
    """Read images at fractional positions, by bilinear interpolation. Edges are extended.

    Each pixel is first stored beside its three neighbours, so that one lookup fetches all four.
    That is far faster than `jax.scipy.ndimage.map_coordinates`.
    """
    batch, height, width, channels = images.shape
    padded = jnp.pad(images, ((0, 0), (0, 1), (0, 1), (0, 0)))
    offsets = ((0, 0), (0, 1), (1, 0), (1, 1))
    neighbours = [padded[:, y : y + height, x : x + width] for y, x in offsets]
    squares = jnp.stack(neighbours, axis=3).reshape(-1, 4, channels)

    rows = rows.clip(0, height - 1)
    columns = columns.clip(0, width - 1)
    top = rows.astype(jnp.int32)
    left = columns.astype(jnp.int32)
    flat_positions = (jnp.arange(batch).reshape(-1, 1, 1) * height + top) * width + left
    square = squares.at[flat_positions].get(mode="promise_in_bounds", wrap_negative_indices=False)

    down = (rows - top)[..., None]
    across = (columns - left)[..., None]
    upper = (1 - across) * square[..., 0, :] + across * square[..., 1, :]
    lower = (1 - across) * square[..., 2, :] + across * square[..., 3, :]
    return (1 - down) * upper + down * lower
