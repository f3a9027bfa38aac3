"""3 x 3 convolution of small images by Winograd's method, which needs fewer multiplications.

Convolving two sequences is the same as multiplying two polynomials that have them as coefficients.
And polynomials can be multiplied in three steps: evaluate both at enough points, multiply the
values, and find the polynomial through the results (interpolate). The first and last steps are
products with fixed matrices, which are called transforms.

This is the version called F(4 x 4, 3 x 3) by Lavin and Gray (2016). The output is cut into tiles of
4 x 4 pixels, and each tile uses 6 x 6 points. That takes 36 multiplications for each pair of input
and output channels, where a direct convolution takes 144. The images are small enough that one
matrix can hold a whole transform, along with the padding and the cutting into tiles.
"""

import math
from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from digits_jax.ops.dense import materialise
from digits_jax.ops.derivatives import with_gradients
from digits_jax.ops.windows import FeatureMaps, Images, Kernel, Pair

Matrix = NDArray[np.floating]

_KERNEL_SIDE = 3
_TILE_SIDE = 4
_POINTS_PER_SIDE = _TILE_SIDE + _KERNEL_SIDE - 1
_POINTS_PER_TILE = _POINTS_PER_SIDE**2
# The sixth point is infinity. These points keep the rounding errors small.
_FINITE_POINTS = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])

# The method is used where a direct convolution costs this many times as much, or more.
_MIN_SPEED_UP = 1.5
# What it costs in a training step to transform a kernel, in multiplications for each point.
_KERNEL_TRANSFORM_COST = 48
# `convolve_by_axis` needs this many images, channels and filters, and sides of these lengths.
_MIN_COUNT_BY_AXIS = 32
_SIDES_BY_AXIS = (7, 8)
_STRIP_HEIGHTS = (4, 8)
_STRIP_WIDTHS = range(16, 65)


def is_faster(images: Images, kernel: Kernel, padding: Sequence[Pair]) -> bool:
    """Estimate whether `convolve` beats a direct convolution, by counting multiplications.

    Args:
        images: An array of shape (batch, height, width, channels).
        kernel: The weights, of shape (rows, columns, channels, filters).
        padding: The border of zeros, as `((top, bottom), (left, right))`.

    Returns:
        Whether the method applies, and saves over a third of a training step's multiplications.
    """
    batch, height, width, channels = images.shape
    filters = kernel.shape[3]
    out_height = _output_size(height, padding[0])
    out_width = _output_size(width, padding[1])
    if not _is_supported(images, kernel) or min(out_height, out_width, batch) < 1:
        return False

    pixels = height * width
    outputs = out_height * out_width
    tiles = math.ceil(out_height / _TILE_SIDE) * math.ceil(out_width / _TILE_SIDE)
    points = _POINTS_PER_TILE * tiles
    channel_pairs = channels * filters
    # The costs are for one image. A step has three products: the output and the two gradients.
    # It transforms the images and the outputs twice, once forwards and once backwards.
    products = 3 * points * channel_pairs
    image_transforms = 2 * points * (pixels * channels + outputs * filters)
    kernel_transforms = _POINTS_PER_TILE * _KERNEL_TRANSFORM_COST * channel_pairs / batch
    winograd_cost = products + (image_transforms + kernel_transforms)
    direct_cost = _KERNEL_SIDE**2 * channel_pairs * (2 * outputs + pixels)
    return _MIN_SPEED_UP * winograd_cost < direct_cost


def convolve(padding: Sequence[Pair], images: Images, kernel: Kernel) -> FeatureMaps:
    """Convolve images with a 3 x 3 kernel, at a stride of 1.

    Args:
        padding: The border of zeros, as `((top, bottom), (left, right))`.
        images: A float32 array of shape (batch, height, width, channels).
        kernel: The weights, of shape (3, 3, channels, filters).

    Returns:
        An array of shape (batch, out_height, out_width, filters).
    """
    batch, height, width, channels = images.shape
    evaluate_rows, interpolate_rows = _make_axis_transforms(height, padding[0])
    evaluate_columns, interpolate_columns = _make_axis_transforms(width, padding[1])
    # Combine the two axes' transforms. The letters a and b are points, s and t are tiles, and h and
    # w are pixels.
    evaluate = np.einsum("ash,btw->absthw", evaluate_rows, evaluate_columns)
    evaluate = evaluate.reshape(-1, height * width)
    interpolate = np.einsum("has,wbt->hwabst", interpolate_rows, interpolate_columns)
    interpolate = interpolate.reshape(-1, len(evaluate))

    pixels = images.transpose(1, 2, 0, 3).reshape(height * width, batch * channels)
    image_values = _transform(evaluate, pixels).reshape(_POINTS_PER_TILE, -1, channels)
    kernel_values = _evaluate_kernel(kernel).reshape(_POINTS_PER_TILE, channels, -1)
    products = _multiply_at_points(image_values, kernel_values)  # (points, tiles x batch, filters)
    outputs = _transform(interpolate, products.reshape(len(evaluate), -1))
    outputs = outputs.reshape(len(interpolate_rows), len(interpolate_columns), batch, -1)
    return outputs.transpose(2, 0, 1, 3)


def is_faster_by_axis(images: Images, kernel: Kernel, *, predicting: bool) -> bool:
    """Tell whether `convolve_by_axis` is the fastest method.

    Args:
        images: An array of shape (batch, height, width, channels).
        kernel: The weights, of shape (rows, columns, channels, filters).
        predicting: Whether no gradient is needed.

    Returns:
        Whether there are many images and channels, and each image is a low, wide strip such as a
        reader has. Without gradients it may also be two tiles a side. The values of larger images
        wouldn't fit in the CPU's cache.
    """
    batch, height, width, _ = images.shape
    has_enough_work = min(batch, *kernel.shape[2:]) >= _MIN_COUNT_BY_AXIS
    is_strip = height in _STRIP_HEIGHTS and width in _STRIP_WIDTHS
    has_two_tiles = height in _SIDES_BY_AXIS and width in _SIDES_BY_AXIS
    has_right_shape = is_strip or (predicting and has_two_tiles)
    return _is_supported(images, kernel) and has_enough_work and has_right_shape


def convolve_by_axis(padding: Sequence[Pair], images: Images, kernel: Kernel) -> FeatureMaps:
    """Do what `convolve` does, but transform the rows and the columns in separate steps.

    That takes fewer multiplications, above all for wide images, but moves more values around.

    Args:
        padding: The border of zeros, as `((top, bottom), (left, right))`.
        images: A float32 array of shape (batch, height, width, channels).
        kernel: The weights, of shape (3, 3, channels, filters).

    Returns:
        An array of shape (batch, out_height, out_width, filters).
    """
    batch, height, width, channels = images.shape
    evaluate_rows, interpolate_rows = _make_axis_transforms(height, padding[0])
    evaluate_columns, interpolate_columns = _make_axis_transforms(width, padding[1])
    row_tiles = evaluate_rows.shape[1]
    rows = _POINTS_PER_SIDE * row_tiles  # How many rows an image has once they are transformed.
    out_height = len(interpolate_rows)
    out_width = len(interpolate_columns)

    def transform_each_row(matrix: Matrix, values: Array) -> Array:
        matrices = np.broadcast_to(matrix, (rows, *matrix.shape))
        return _transform(matrices, values.reshape(rows, matrix.shape[1], -1))

    pixels = images.transpose(1, 2, 0, 3).reshape(height, -1)
    image_values = _transform(evaluate_rows.reshape(rows, height), pixels)
    image_values = transform_each_row(evaluate_columns.reshape(-1, width), image_values)

    # Each row of tiles needs its own copy of the kernel's values.
    kernel_values = _evaluate_kernel(kernel).reshape(_POINTS_PER_SIDE, 1, -1).repeat(row_tiles, 1)
    kernel_values = kernel_values.reshape(rows * _POINTS_PER_SIDE, channels, -1)
    image_values = image_values.reshape(rows * _POINTS_PER_SIDE, -1, channels)
    products = _multiply_at_points(image_values, kernel_values)

    outputs = transform_each_row(interpolate_columns.reshape(out_width, -1), products)
    outputs = _transform(interpolate_rows.reshape(out_height, rows), outputs.reshape(rows, -1))
    return outputs.reshape(out_height, out_width, batch, -1).transpose(2, 0, 1, 3)


def _is_supported(images: Images, kernel: Kernel) -> bool:
    """Tell whether the kernel is 3 x 3 and the images are float32."""
    return kernel.shape[:2] == (_KERNEL_SIDE, _KERNEL_SIDE) and images.dtype == np.float32


def _output_size(size: int, padding: Pair) -> int:
    """Count the output's pixels along one axis."""
    return size + sum(padding) - (_KERNEL_SIDE - 1)


def _make_evaluation_matrix(coefficients: int) -> Matrix:
    """Make the matrix that takes a polynomial's coefficients to its values at the six points."""
    at_finite_points = np.vander(_FINITE_POINTS, coefficients, increasing=True)
    at_infinity = np.eye(coefficients)[-1]  # There, only the highest power counts.
    return np.vstack([at_finite_points, at_infinity])


def _make_axis_transforms(size: int, padding: Pair) -> tuple[Matrix, Matrix]:
    """Make one axis's transforms, of shapes (points, tiles, size) and (outputs, points, tiles).

    A layer slides its kernel without flipping it, which is the transpose of a polynomial product.
    So the inverse matrix is applied to the pixels, and the plain one to the products.
    """
    outputs = _output_size(size, padding)
    tiles = math.ceil(outputs / _TILE_SIDE)
    # Each of these matrices picks out the six pixels that one tile needs, with zeros for padding.
    starts = [_TILE_SIDE * tile - padding[0] for tile in range(tiles)]
    windows = np.stack([np.eye(_POINTS_PER_SIDE, size, start) for start in starts], axis=1)

    inverse = np.linalg.inv(_make_evaluation_matrix(_POINTS_PER_SIDE))
    to_points = np.einsum("pa,pth->ath", inverse, windows)
    to_pixels = np.einsum("ap,st->spat", _make_evaluation_matrix(_TILE_SIDE), np.eye(tiles))
    to_pixels = to_pixels.reshape(-1, _POINTS_PER_SIDE, tiles)
    return to_points, to_pixels[:outputs]


def _evaluate_kernel(kernel: Kernel) -> Array:
    """Give the kernel's values at the points, with shape (points, channels x filters)."""
    one_axis = _make_evaluation_matrix(_KERNEL_SIDE)
    both_axes = np.kron(one_axis, one_axis)
    return _transform(both_axes, kernel.reshape(_KERNEL_SIDE**2, -1))


# JAX's own gradients of the two products below would read their left matrix as its transpose,
# which is slow on a CPU. Ours transpose it beforehand.
def _transform(matrix: Matrix, columns: Array) -> Array:
    """Compute `matrix @ columns` for a fixed matrix."""
    multiply = partial(jnp.matmul, matrix.astype(np.float32))
    transposed = matrix.mT.astype(np.float32)

    def gradient(columns: Array, grad: Array) -> Array:
        return jnp.matmul(transposed, grad)

    return with_gradients(multiply, [gradient], is_linear=True)(columns)


def _multiply_at_points(image_values: Array, kernel_values: Array) -> Array:
    """Compute one matrix product for each point, which also sums over the input channels."""

    def image_gradient(image_values: Array, kernel_values: Array, grad: Array) -> Array:
        return grad @ kernel_values.mT

    def kernel_gradient(image_values: Array, kernel_values: Array, grad: Array) -> Array:
        return materialise(image_values.mT) @ grad

    multiply = with_gradients(jnp.matmul, [image_gradient, kernel_gradient], is_linear=True)
    return multiply(image_values, kernel_values)
