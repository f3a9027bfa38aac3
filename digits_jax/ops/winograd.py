"""3 x 3 convolution of small maps, by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016).

Images and kernel, read as polynomials, are evaluated at 6 x 6 points, multiplied there, and
interpolated back: 36 products for each 4 x 4 outputs, in place of 144. A map is small enough for
each transform to be one matrix product, which also does the padding and the cutting into tiles.
"""

import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from digits_jax.ops.windows import Pair

_POINTS = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])  # And infinity. These lose few digits.


def pays(images: Array, kernel: Array, padding: Sequence[Pair]) -> bool:
    """Whether the products of a training step, transforms included, fall by over a third."""
    batch, height, width, channels = images.shape
    rows, columns = height + sum(padding[0]) - 2, width + sum(padding[1]) - 2
    if kernel.shape[:2] != (3, 3) or images.dtype != np.float32 or min(rows, columns, batch) < 1:
        return False
    pixels, outputs, filters = height * width, rows * columns, kernel.shape[3]
    points, pairs = 36 * math.ceil(rows / 4) * math.ceil(columns / 4), channels * filters
    transforms = 2 * points * (pixels * channels + outputs * filters) + 36 * 48 * pairs / batch
    return 1.5 * (3 * points * pairs + transforms) < 9 * pairs * (2 * outputs + pixels)


def convolve(padding: Sequence[Pair], images: Array, kernel: Array) -> Array:
    """NHWC images and an HWIO kernel, at stride 1."""
    batch, height, width, channels = images.shape
    (rows_in, rows_out), (columns_in, columns_out) = map(_axis, (height, width), padding)
    evaluate = np.einsum("ash,btw->absthw", rows_in, columns_in).reshape(-1, height * width)
    interpolate = np.einsum("has,wbt->hwabst", rows_out, columns_out).reshape(-1, len(evaluate))

    pixels = images.transpose(1, 2, 0, 3).reshape(height * width, -1)
    values = _transform(evaluate, pixels).reshape(36, -1, channels)
    products = _multiply(values, _taps(kernel).reshape(36, channels, -1))
    maps = _transform(interpolate, products.reshape(len(evaluate), -1))
    return maps.reshape(len(rows_out), len(columns_out), batch, -1).transpose(2, 0, 1, 3)


def pays_by_axis(images: Array, kernel: Array) -> bool:
    """Maps of two tiles a side, whose values still fit the cache."""
    wide = min(kernel.shape[2:]) >= 32 and len(images) >= 32
    sized = all(6 < side <= 8 for side in images.shape[1:3])
    return kernel.shape[:2] == (3, 3) and images.dtype == np.float32 and wide and sized


def convolve_by_axis(padding: Sequence[Pair], images: Array, kernel: Array) -> Array:
    """The same, with rows and columns transformed in turn: fewer products, but slow gradients."""
    batch, height, width, channels = images.shape
    (rows_in, rows_out), (columns_in, columns_out) = map(_axis, (height, width), padding)
    lines = rows_in.size // height

    def across(matrix: NDArray[np.floating], values: Array) -> Array:
        each = np.broadcast_to(matrix.astype(np.float32), (lines, *matrix.shape))
        return jnp.matmul(each, values.reshape(lines, matrix.shape[1], -1))

    pixels = images.transpose(1, 2, 0, 3).reshape(height, -1)
    values = across(columns_in.reshape(-1, width), _transform(rows_in.reshape(lines, -1), pixels))
    taps = _taps(kernel).reshape(6, 1, -1).repeat(lines // 6, 1).reshape(6 * lines, channels, -1)
    products = values.reshape(6 * lines, -1, channels) @ taps
    products = across(columns_out.reshape(len(columns_out), -1), products)
    maps = _transform(rows_out.reshape(-1, lines), products.reshape(lines, -1))
    return maps.reshape(len(rows_out), len(columns_out), batch, -1).transpose(2, 0, 1, 3)


def _taps(kernel: Array) -> Array:
    return _transform(np.kron(_powers(3), _powers(3)), kernel.reshape(9, -1))


def _powers(count: int) -> NDArray[np.float64]:
    """Evaluates a polynomial of `count` coefficients at the six points."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


def _axis(size: int, padding: Pair) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Along one axis, from pixels to (points, tiles), and back to pixels."""
    outputs = size + sum(padding) - 2
    tiles = math.ceil(outputs / 4)
    windows = np.stack([np.eye(6, size, 4 * tile - padding[0]) for tile in range(tiles)], axis=1)
    inward = np.einsum("pa,pth->ath", np.linalg.inv(_powers(6)), windows)
    outward = np.einsum("ap,st->spat", _powers(4), np.eye(tiles)).reshape(-1, 6, tiles)
    return inward, outward[:outputs]


# Both gradients below are written out, because a transposed left side is slow.
def _transform(matrix: NDArray[np.floating], columns: Array) -> Array:
    forward, backward = (partial(lax.dot, m.astype(np.float32)) for m in (matrix, matrix.T))
    product = jax.custom_vjp(lambda columns: forward(columns))
    product.defvjp(lambda columns: (forward(columns), None), lambda _, grad: (backward(grad),))
    return product(columns)


@jax.custom_vjp
def _multiply(values: Array, taps: Array) -> Array:
    return values @ taps


def _multiply_backward(saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    values, taps = saved
    return grad @ taps.mT, lax.optimization_barrier(values.mT) @ grad


_multiply.defvjp(lambda values, taps: (values @ taps, (values, taps)), _multiply_backward)
