"""Max pooling with a gradient that is fast on a CPU.

Max pooling shrinks an image by keeping only the largest pixel of each small window. We call that
pixel the window's winner. The gradient of each output goes to its winner, and other pixels get 0.

XLA's own routine for that gradient, select-and-scatter, visits one window at a time on one core.
Here it is made from comparisons and selections of whole arrays, which are much faster.
"""

import itertools
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from digits_jax.ops.backends import choose_by_backend, current_mode
from digits_jax.ops.derivatives import with_gradients
from digits_jax.ops.windows import Images, Padding, Pair, resolve_padding

Pooled = Float[Array, "batch out_height out_width channels"]
Winners = Int[Array, "batch out_height out_width channels"]

_OUTSIDE_WINDOW = -1  # A position that no winner has.


class _Geometry(NamedTuple):
    """How the window moves over the images. `max_pool` describes the fields."""

    window: Pair
    strides: Pair
    padding: tuple[Pair, ...]


# A reader mostly halves only the height. Comparing whole rows is the fastest way to do that.
_ROW_PAIRS = _Geometry(window=(2, 1), strides=(2, 1), padding=((0, 0), (0, 0)))


def max_pool(
    images: Images, window: Pair = (2, 2), strides: Pair | None = None, padding: Padding = "VALID"
) -> Pooled:
    """Take the maximum of each window, in each channel.

    Where maxima tie, the first in reading order takes the whole gradient, as in `lax`,
    TensorFlow and PyTorch.

    Args:
        images: An array of shape (batch, height, width, channels).
        window: The window's height and width.
        strides: How many pixels the window moves at each step, down and across. By default it
            moves by its own size, so that windows don't overlap.
        padding: "SAME", "VALID", or `((top, bottom), (left, right))`. Padding is never a maximum.

    Returns:
        An array of shape (batch, out_height, out_width, channels).
    """
    strides = strides or window
    pads = resolve_padding(padding, images.shape[1:3], window, strides)
    geometry = _Geometry(window, strides, pads)
    if current_mode().exporting:
        return _pool_for_export(geometry, images)
    if geometry == _ROW_PAIRS and images.shape[1] % 2 == 0:
        return with_gradients(_pool_row_pairs, [_row_pairs_gradient], is_linear=False)(images)
    pool = with_gradients(
        partial(_pool_plainly, geometry), [partial(_image_gradient, geometry)], is_linear=False
    )
    return pool(images)


def _pool_plainly(geometry: _Geometry, images: Images) -> Pooled:
    """Call JAX's own pooling."""
    window = (1, *geometry.window, 1)
    strides = (1, *geometry.strides, 1)
    padding = ((0, 0), *geometry.padding, (0, 0))
    return lax.reduce_window(images, -jnp.inf, lax.max, window, strides, padding)


def _pool_row_pairs(images: Images) -> Pooled:
    """Take the larger of each pixel in an even row and the one below it."""
    batch, height, width, channels = images.shape
    pairs = images.reshape(batch, height // 2, 2, width * channels)
    return jnp.maximum(pairs[:, :, 0], pairs[:, :, 1]).reshape(batch, -1, width, channels)


def _row_pairs_gradient(images: Images, grad: Pooled) -> Images:
    """Give the gradient of `_pool_row_pairs` with respect to the images."""
    batch, height, width, channels = images.shape
    pairs = images.reshape(batch, height // 2, 2, width * channels)
    upper_wins = pairs[:, :, :1] >= pairs[:, :, 1:]
    is_upper = jnp.array([True, False]).reshape(1, 1, 2, 1)
    grad = grad.reshape(upper_wins.shape)
    return jnp.where(upper_wins == is_upper, grad, 0).reshape(images.shape)


def _pool_for_export(geometry: _Geometry, images: Images) -> Pooled:
    """Pool by indexing, since jax2onnx turns JAX's own pooling into one that runtimes refuse."""
    for axis, window, stride, (before, after) in zip((1, 2), *geometry, strict=True):
        size = images.shape[axis]
        starts = jnp.arange(-before, size + after - window + 1, stride)
        candidates = []
        for offset in range(window):
            # The edge pixel stands in for the padding. Repeating it changes no maximum.
            indices = (starts + offset).clip(0, size - 1)
            candidates.append(jnp.take(images, indices, axis, mode="clip"))
        images = reduce(jnp.maximum, candidates)
    return images


def _image_gradient(geometry: _Geometry, images: Images, grad: Pooled) -> Images:
    """Give the gradient with respect to the images, from `grad`, that of the output."""

    def plain(images: Images, grad: Pooled) -> Images:
        _, backward = jax.vjp(partial(_pool_plainly, geometry), images)
        return backward(grad)[0]

    return choose_by_backend(images, grad, cpu=partial(_send_to_winners, geometry), plain=plain)


def _find_winners(geometry: _Geometry, images: Images) -> Winners:
    """Find the position of each window's first maximum, counted in reading order from 0."""
    maxima = _pool_plainly(geometry, images)  # XLA reuses the result of the forward pass.
    padded = jnp.pad(images, ((0, 0), *geometry.padding, (0, 0)), constant_values=-jnp.inf)
    rows, columns = geometry.window
    down, across = geometry.strides
    # A window's top left corner can lie anywhere in an area of this size.
    height = padded.shape[1] - rows + 1
    width = padded.shape[2] - columns + 1

    # Go backwards, so that an earlier maximum replaces a later one.
    last_position = rows * columns - 1
    winners = jnp.full(maxima.shape, last_position)
    for position in reversed(range(last_position)):
        row, column = divmod(position, columns)
        pixels = padded[:, row : row + height : down, column : column + width : across]
        winners = jnp.where(pixels == maxima, position, winners)
    return winners


def _send_to_winners(geometry: _Geometry, images: Images, grad: Pooled) -> Images:
    """Send each output's gradient to its winner.

    The window is cut into tiles of one stride's size, and usually it is just one tile. Windows may
    overlap, but the same tile of neighbouring windows never does. So a reshape can lay those tiles
    side by side as an image, and the images of the different tiles are then added up.
    """
    batch, height, width, channels = grad.shape
    rows, columns = geometry.window
    down, across = geometry.strides
    top, _ = geometry.padding[0]
    left, _ = geometry.padding[1]
    # The axes are (batch, out_height, row in the tile, out_width, column in the tile, channels).
    winners = _find_winners(geometry, images)[:, :, None, :, None]
    grad = grad[:, :, None, :, None]

    gradients = []
    for row, column in itertools.product(range(0, rows, down), range(0, columns, across)):
        tile_rows = row + jnp.arange(down).reshape(1, 1, -1, 1, 1, 1)
        tile_columns = column + jnp.arange(across).reshape(1, 1, 1, 1, -1, 1)
        positions = tile_rows * columns + tile_columns
        positions = jnp.where(tile_columns < columns, positions, _OUTSIDE_WINDOW)
        tiles = jnp.where(winners == positions, grad, 0)
        tiles = tiles.reshape(batch, height * down, width * across, channels)
        gradients.append(_place(tiles, row - top, column - left, images.shape))
    return reduce(jnp.add, gradients)


def _place(values: Array, top: int, left: int, shape: tuple[int, ...]) -> Images:
    """Put `values` at (top, left) in images of zeros, and cut off whatever falls outside."""
    bottom = shape[1] - top - values.shape[1]
    right = shape[2] - left - values.shape[2]
    margins = [(0, 0, 0), (top, bottom, 0), (left, right, 0), (0, 0, 0)]  # A negative one cuts.
    return lax.pad(values, jnp.zeros((), values.dtype), margins)
