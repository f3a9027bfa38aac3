"""Max pooling whose gradient on a CPU is elementwise, in place of XLA's slow select-and-scatter."""

from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from digits_jax.ops.backends import mode, tuned_on_cpu
from digits_jax.ops.windows import Padding, Pair, explicit_padding

Images = Float[Array, "batch height width channels"]
Pooled = Float[Array, "batch out_height out_width channels"]


class _Geometry(NamedTuple):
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
    strides = strides or window
    pads = explicit_padding(padding, images.shape[1:3], window, strides)
    geometry = _Geometry(window, strides, pads)
    return _exportable(geometry, images) if mode().exporting else _max_pool(geometry, images)


def _exportable(geometry: _Geometry, images: Images) -> Pooled:
    """jax2onnx turns `reduce_window` into a pooling that runtimes refuse."""
    for axis, (window, stride, (before, after)) in enumerate(zip(*geometry, strict=True), 1):
        size = images.shape[axis]
        starts = np.arange(-before, size + after - window + 1, stride)
        # Repeating the edge changes no maximum.
        taps = ((starts + tap).clip(0, size - 1) for tap in range(window))
        images = reduce(jnp.maximum, [jnp.take(images, at, axis, mode="clip") for at in taps])
    return images


def _plain(geometry: _Geometry, images: Images) -> Pooled:
    window, strides = (1, *geometry.window, 1), (1, *geometry.strides, 1)
    padding = ((0, 0), *geometry.padding, (0, 0))
    return lax.reduce_window(images, -jnp.inf, lax.max, window, strides, padding)


def _forward(geometry: _Geometry, images: Images) -> tuple[Pooled, tuple[Images, Pooled]]:
    maxima = _plain(geometry, images)
    return maxima, (images, maxima)


def _backward(geometry: _Geometry, saved: tuple[Images, Pooled], grad: Pooled) -> tuple[Images]:
    def plain(images: Images, _: Pooled, grad: Pooled) -> Images:
        return jax.vjp(partial(_plain, geometry), images)[1](grad)[0]

    return (tuned_on_cpu(partial(_unpool, geometry), plain, *saved, grad),)


_max_pool = jax.custom_vjp(_plain, nondiff_argnums=(0,))
_max_pool.defvjp(_forward, _backward)


def _winners(geometry: _Geometry, images: Images, maxima: Pooled) -> Int[Array, "..."]:
    """The place of each window's first maximum, in reading order."""
    padded = jnp.pad(images, ((0, 0), *geometry.padding, (0, 0)), constant_values=-jnp.inf)
    (rows, columns), (down, across) = geometry.window, geometry.strides
    height, width = padded.shape[1] - rows + 1, padded.shape[2] - columns + 1
    winners = jnp.full(maxima.shape, rows * columns - 1)
    for place in reversed(range(rows * columns - 1)):
        row, column = divmod(place, columns)
        pixels = padded[:, row : row + height : down, column : column + width : across]
        winners = jnp.where(pixels == maxima, place, winners)
    return winners


def _unpool(geometry: _Geometry, images: Images, maxima: Pooled, grad: Pooled) -> Images:
    """Hand each gradient to its winner, a stride-sized tile of the window at a time.

    The tiles of neighbouring windows never overlap, so laying them out is a reshape.
    """
    batch, height, width, channels = grad.shape
    (rows, columns), (down, across) = geometry.window, geometry.strides
    (top, _), (left, _) = geometry.padding
    winners = _winners(geometry, images, maxima)[:, :, None, :, None]
    shares = []
    for row, column in product(range(0, rows, down), range(0, columns, across)):
        tile_rows = row + jnp.arange(down).reshape(1, 1, -1, 1, 1, 1)
        tile_columns = column + jnp.arange(across).reshape(1, 1, 1, 1, -1, 1)
        places = jnp.where(tile_columns < columns, tile_rows * columns + tile_columns, -1)
        share = jnp.where(winners == places, grad[:, :, None, :, None], 0)
        share = share.reshape(batch, height * down, width * across, channels)
        shifts = zip((row - top, column - left), share.shape[1:3], images.shape[1:3], strict=True)
        margins = [(shift, size - shift - filled, 0) for shift, filled, size in shifts]
        shares.append(lax.pad(share, jnp.zeros((), grad.dtype), [(0, 0, 0), *margins, (0, 0, 0)]))
    return reduce(jnp.add, shares)
