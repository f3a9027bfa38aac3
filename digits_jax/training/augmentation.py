"""Random changes that leave a digit the same digit: a function of the seed and the step alone."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from digits_jax.models.shapes import Images
from digits_jax.ops.shards import on_each_shard
from digits_jax.training.settings import Hyperparameters


def augment(images: Images, used: frozenset[str], hyper: Hyperparameters, step: Array) -> Images:
    """`used` names the strengths in `hyper.augment` that aren't 0."""
    if not used:
        return images
    key, strengths = jax.random.fold_in(jax.random.key(hyper.seed), step), hyper.augment
    draws = jax.random.uniform(key, (7, len(images), 1, 1), minval=-1)
    if used - {"polarity"}:
        places = _places(images.shape[1:3], draws[1:], strengths)
        images = on_each_shard(_resample, (images, *places))
    if "polarity" in used:
        exchanged = (draws[0, ..., None] + 1) / 2 < strengths["polarity"]
        images = jnp.where(exchanged, 2 * images.mean((1, 2, 3), keepdims=True) - images, images)
    return images


def _places(
    size: tuple[int, ...], draws: Array, strengths: dict[str, ArrayLike]
) -> tuple[Array, Array]:
    """The row and the column that each pixel is read from."""
    height, width = size
    y, x = np.indices((1, *size), np.float32)[1:]
    y, x = y - (height - 1) / 2, x - (width - 1) / 2
    angle = jnp.deg2rad(strengths["rotation"]) * draws[0]
    y = y * (1 + strengths["zoom"] * draws[1])
    x = x * (1 + strengths["zoom"] * draws[2]) + strengths["shear"] * draws[3] * y
    y, x = jnp.cos(angle) * y - jnp.sin(angle) * x, jnp.sin(angle) * y + jnp.cos(angle) * x
    down, across = strengths["shift"] * draws[4:]
    return y + (height - 1) / 2 + height * down, x + (width - 1) / 2 + width * across


def _resample(images: Images, rows: Array, columns: Array) -> Images:
    """Bilinear. Beyond the edge, the edge goes on.

    One gather of flat rows fetches all four neighbours, far faster than `map_coordinates`.
    """
    batch, height, width, channels = images.shape
    padded = jnp.pad(images, ((0, 0), (0, 1), (0, 1), (0, 0)))
    moved = [padded[:, y : y + height, x : x + width] for y in (0, 1) for x in (0, 1)]
    corners = jnp.stack(moved, 3).reshape(-1, 4, channels)
    rows, columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
    top, left = rows.astype(jnp.int32), columns.astype(jnp.int32)
    places = (jnp.arange(batch).reshape(-1, 1, 1) * height + top) * width + left
    near = corners.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
    down, across = (rows - top)[..., None], (columns - left)[..., None]
    upper, lower = ((1 - across) * near[..., i, :] + across * near[..., i + 1, :] for i in (0, 2))
    return (1 - down) * upper + down * lower
