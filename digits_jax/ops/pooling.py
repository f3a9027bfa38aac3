"""Max pooling whose gradient is elementwise, in place of XLA's slow select-and-scatter."""

from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from digits_jax.ops.windows import Padding, Pair, explicit_padding

Images = Float[Array, "batch height width channels"]
Pooled = Float[Array, "batch out_height out_width channels"]
Winners = Int[Array, "batch out_height out_width channels"]


class _Geometry(NamedTuple):
    size: Pair
    window: Pair
    strides: Pair
    padding: tuple[Pair, ...]


def max_pool(
    images: Images, window: Pair = (2, 2), strides: Pair | None = None, padding: Padding = "VALID"
) -> Pooled:
    """The maximum of each window. Strides default to the window.

    Where maxima tie, the first in reading order takes the whole gradient, as in `lax`,
    TensorFlow and PyTorch.
    """
    size, strides = (images.shape[1], images.shape[2]), strides or window
    geometry = _Geometry(size, window, strides, explicit_padding(padding, size, window, strides))
    return lax.platform_dependent(
        images, cpu=partial(_tuned, geometry), default=partial(_plain, geometry)
    )


def _plain(geometry: _Geometry, images: Images) -> Pooled:
    window, strides = (1, *geometry.window, 1), (1, *geometry.strides, 1)
    padding = ((0, 0), *geometry.padding, (0, 0))
    return lax.reduce_window(images, -jnp.inf, lax.max, window, strides, padding)


def _forward(geometry: _Geometry, images: Images) -> tuple[Pooled, Winners]:
    padded = jnp.pad(images, ((0, 0), *geometry.padding, (0, 0)), constant_values=-jnp.inf)
    (rows, columns), (down, across) = geometry.window, geometry.strides
    height, width = padded.shape[1] - rows + 1, padded.shape[2] - columns + 1
    taps = [
        padded[:, row : row + height : down, column : column + width : across]
        for row, column in product(range(rows), range(columns))
    ]
    maxima = reduce(jnp.maximum, taps)
    winners = jnp.full(maxima.shape, len(taps) - 1)
    for index in reversed(range(len(taps) - 1)):
        winners = jnp.where(taps[index] == maxima, index, winners)
    return maxima, winners


def _backward(geometry: _Geometry, winners: Winners, grad: Pooled) -> tuple[Images]:
    """Hand each gradient to its winner, a stride-sized tile of the window at a time.

    The tiles of neighbouring windows never overlap, so laying them out is a reshape.
    """
    batch, height, width, channels = grad.shape
    (rows, columns), (down, across) = geometry.window, geometry.strides
    (top, _), (left, _) = geometry.padding
    winners, grad = winners[:, :, None, :, None], grad[:, :, None, :, None]
    shares = []
    for row, column in product(range(0, rows, down), range(0, columns, across)):
        tile_rows = row + jnp.arange(down).reshape(1, 1, -1, 1, 1, 1)
        tile_columns = column + jnp.arange(across).reshape(1, 1, 1, 1, -1, 1)
        taps = jnp.where(tile_columns < columns, tile_rows * columns + tile_columns, -1)
        share = jnp.where(winners == taps, grad, 0)
        share = share.reshape(batch, height * down, width * across, channels)
        shifts = zip((row - top, column - left), share.shape[1:3], geometry.size, strict=True)
        margins = [(shift, size - shift - filled, 0) for shift, filled, size in shifts]
        shares.append(lax.pad(share, jnp.zeros((), grad.dtype), [(0, 0, 0), *margins, (0, 0, 0)]))
    return (reduce(jnp.add, shares),)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _tuned(geometry: _Geometry, images: Images) -> Pooled:
    return _forward(geometry, images)[0]


_tuned.defvjp(_forward, _backward)
