"""2-D convolution whose gradients stay fast on a CPU.

A convolution slides a kernel of weights over each image. At each position it multiplies the pixels
under the kernel (a patch) by the weights, and adds up the products. Its two gradients, for the
images and for the kernel, are convolutions too.

XLA's fast CPU routine takes only one order of axes: (batch, height, width, channels) for images,
known as NHWC, and (rows, columns, channels, filters) for kernels, known as HWIO. JAX writes both
gradients in other orders, and XLA converts those only outside loops. Our training steps run inside
a loop, where they would be very slow. So here both gradients are written in the fast order.
"""

import math
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from digits_jax.ops import winograd
from digits_jax.ops.backends import choose_by_backend, current_mode, run_in_compute_dtype
from digits_jax.ops.derivatives import with_gradients
from digits_jax.ops.shards import run_on_each_shard
from digits_jax.ops.windows import FeatureMaps, Images, Kernel, Padding, Pair, resolve_padding

# JAX 0.10 gives each convolution one thread. So the batch of a convolution with more
# multiplications than this is split into pieces, which run side by side.
_MIN_MULTIPLICATIONS_TO_SPLIT = 1e8
_PIECES = 2
# The kernel's gradient transposes its inputs, and smaller pieces keep that work in the CPU's cache.
_KERNEL_GRADIENT_PIECES = 8
# XLA copies every patch into one buffer. From 32 MB, that memory is requested from the operating
# system again at every call, which is slow. So a piece's patches hold at most this many numbers.
_MAX_PATCH_VALUES = 2**22

_convolve_nhwc = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


class _Geometry(NamedTuple):
    """How the kernel moves over the images. `convolve` describes the fields."""

    strides: Pair
    padding: tuple[Pair, ...]
    dilation: Pair


def convolve(
    images: Images,
    kernel: Kernel,
    strides: Pair = (1, 1),
    padding: Padding = "SAME",
    dilation: Pair = (1, 1),
) -> FeatureMaps:
    """Convolve a batch of images with a kernel, as `lax.conv_general_dilated` does.

    Args:
        images: An array of shape (batch, height, width, channels).
        kernel: The weights, of shape (rows, columns, channels, filters).
        strides: How many pixels the kernel moves at each step, down and across.
        padding: The border of zeros: "SAME", "VALID", or `((top, bottom), (left, right))`.
        dilation: The distance between the pixels that neighbouring weights meet, down and across.

    Returns:
        An array of shape (batch, out_height, out_width, filters).
    """
    span = [(side - 1) * gap + 1 for side, gap in zip(kernel.shape[:2], dilation, strict=True)]
    pads = resolve_padding(padding, images.shape[1:3], span, strides)
    convolve_shard = partial(_convolve_by_fastest_method, _Geometry(strides, pads, dilation))
    return run_on_each_shard(partial(run_in_compute_dtype, convolve_shard), (images,), kernel)


def _convolve_by_fastest_method(geometry: _Geometry, images: Images, kernel: Kernel) -> FeatureMaps:
    """Use Winograd's method where it is faster, and otherwise convolve directly."""
    direct = with_gradients(
        partial(_convolve_directly, geometry),
        [partial(_image_gradient, geometry), partial(_kernel_gradient, geometry)],
        is_linear=True,
    )
    # An exported reader's width is not known, so the methods' costs can't be compared for it.
    if geometry.strides != (1, 1) or geometry.dilation != (1, 1) or current_mode().exporting:
        return direct(images, kernel)
    if winograd.is_faster_by_axis(images, kernel, predicting=current_mode().predicting):
        tuned = partial(winograd.convolve_by_axis, geometry.padding)
    elif winograd.is_faster(images, kernel, geometry.padding):
        tuned = partial(winograd.convolve, geometry.padding)
    else:
        return direct(images, kernel)
    return choose_by_backend(images, kernel, cpu=tuned, plain=direct)


def _convolve_plainly(geometry: _Geometry, images: Images, kernel: Kernel) -> FeatureMaps:
    """Call JAX's own convolution."""
    strides, padding, dilation = geometry
    return _convolve_nhwc(images, kernel, strides, padding, rhs_dilation=dilation)


def _convolve_directly(geometry: _Geometry, images: Images, kernel: Kernel) -> FeatureMaps:
    """Call JAX's own convolution, and on a CPU do so for a piece of the batch at a time."""
    plain = partial(_convolve_plainly, geometry)

    def tuned(images: Images, kernel: Kernel) -> FeatureMaps:
        count = _count_pieces(geometry, images, kernel, _PIECES)
        return jnp.concatenate([plain(piece, kernel) for piece in jnp.array_split(images, count)])

    return choose_by_backend(images, kernel, cpu=tuned, plain=plain)


def _count_pieces(geometry: _Geometry, images: Images, kernel: Kernel, pieces_if_large: int) -> int:
    """Decide how many pieces to split the batch into."""
    batch, height, width, _ = images.shape
    filters = kernel.shape[3]
    multiplications = batch * height * width * kernel.size // math.prod(geometry.strides)
    for_threads = pieces_if_large if multiplications > _MIN_MULTIPLICATIONS_TO_SPLIT else 1
    patch_values = multiplications // filters
    for_memory = patch_values // _MAX_PATCH_VALUES + 1
    return min(max(for_threads, for_memory), batch)


def _image_gradient(
    geometry: _Geometry, images: Images, kernel: Kernel, grad: FeatureMaps
) -> Images:
    """Give the gradient with respect to the images, from `grad`, that of the output."""

    def tuned(images: Images, kernel: Kernel, grad: FeatureMaps) -> Images:
        count = _count_pieces(geometry, images, kernel, _PIECES)
        gradients = [
            _image_gradient_by_phase(geometry, images.shape[1:3], kernel, piece)
            for piece in jnp.array_split(grad, count)
        ]
        return jnp.concatenate(gradients)

    def plain(images: Images, kernel: Kernel, grad: FeatureMaps) -> Images:
        _, backward = jax.vjp(lambda images: _convolve_plainly(geometry, images, kernel), images)
        return backward(grad)[0]

    return choose_by_backend(images, kernel, grad, cpu=tuned, plain=plain)


def _kernel_gradient(
    geometry: _Geometry, images: Images, kernel: Kernel, grad: FeatureMaps
) -> Kernel:
    """Give the gradient with respect to the kernel, from `grad`, that of the output."""

    def tuned(images: Images, kernel: Kernel, grad: FeatureMaps) -> Kernel:
        count = _count_pieces(geometry, images, kernel, _KERNEL_GRADIENT_PIECES)
        pieces = zip(jnp.array_split(images, count), jnp.array_split(grad, count), strict=True)
        gradients = [_kernel_gradient_of_piece(geometry, kernel, *piece) for piece in pieces]
        return reduce(jnp.add, gradients)

    def plain(images: Images, kernel: Kernel, grad: FeatureMaps) -> Kernel:
        _, backward = jax.vjp(lambda kernel: _convolve_plainly(geometry, images, kernel), kernel)
        return backward(grad)[0]

    return choose_by_backend(images, kernel, grad, cpu=tuned, plain=plain)


def _kernel_gradient_of_piece(
    geometry: _Geometry, kernel: Kernel, images: Images, grad: FeatureMaps
) -> Kernel:
    """Slide the output's gradient over the images, as if it were a kernel.

    A convolution sums over channels, and this gradient must sum over the batch. So those two axes
    swap places, and so do the stride and the dilation.
    """
    rows, columns = kernel.shape[:2]
    gradient = _convolve_nhwc(
        images.transpose(3, 1, 2, 0),  # (channels, height, width, batch)
        grad.transpose(1, 2, 0, 3),  # (out_height, out_width, batch, filters)
        window_strides=geometry.dilation,
        padding=geometry.padding,
        rhs_dilation=geometry.strides,
    )
    return gradient[:, :rows, :columns].transpose(1, 2, 0, 3)


def _image_gradient_by_phase(
    geometry: _Geometry, image_size: tuple[int, ...], kernel: Kernel, grad: FeatureMaps
) -> Images:
    """Convolve the output's gradient with the flipped kernel, without multiplying by zeros.

    For a stride of s, the textbook method puts s - 1 zeros between the values of `grad`. Instead,
    think of the image as cells of s x s pixels, and call a pixel's place in its cell its phase.
    The pixels of one phase only ever meet every s-th weight. So each phase is a small convolution
    of stride 1, and all of them run as one, with the phases as extra output channels.
    """
    batch = len(grad)
    channels = kernel.shape[2]
    down, across = geometry.strides
    phase_kernel = _split_kernel_by_phase(geometry, kernel)

    # Compute only the cells that overlap the image, not those that lie wholly in its padding.
    grad_padding = []
    offsets = []
    for axis, (size, stride) in enumerate(zip(image_size, geometry.strides, strict=True)):
        before, _ = geometry.padding[axis]
        first_cell = before // stride
        end_cell = math.ceil((before + size) / stride)
        reach = phase_kernel.shape[axis] - 1
        grad_padding.append((reach - first_cell, end_cell - grad.shape[axis + 1]))
        offsets.append(before % stride)
    cells = _convolve_nhwc(grad, phase_kernel, (1, 1), grad_padding)

    # Lay each cell's phases out as pixels, and cut off those outside the image.
    _, cell_rows, cell_columns, _ = cells.shape
    cells = cells.reshape(batch, cell_rows, cell_columns, down, across, channels)
    pixels = cells.swapaxes(2, 3).reshape(batch, cell_rows * down, cell_columns * across, channels)
    top, left = offsets
    height, width = image_size
    return pixels[:, top : top + height, left : left + width]


def _split_kernel_by_phase(geometry: _Geometry, kernel: Kernel) -> Array:
    """Make the flipped kernel, of shape (cell rows, cell columns, filters, phases x channels)."""
    down, across = geometry.strides
    # Write out the dilation as zeros between the weights, then pad to a whole number of cells.
    gaps = [(0, 0, gap - 1) for gap in (*geometry.dilation, 1, 1)]
    kernel = lax.pad(kernel, jnp.zeros((), kernel.dtype), gaps)
    rows, columns, channels, filters = kernel.shape
    cell_rows = math.ceil(rows / down)
    cell_columns = math.ceil(columns / across)
    extra_rows = cell_rows * down - rows
    extra_columns = cell_columns * across - columns
    kernel = jnp.pad(kernel, ((0, extra_rows), (0, extra_columns), (0, 0), (0, 0)))

    cells = kernel.reshape(cell_rows, down, cell_columns, across, channels, filters)
    flipped = cells[::-1, :, ::-1]
    phases_last = flipped.transpose(0, 2, 5, 1, 3, 4)
    return phases_last.reshape(cell_rows, cell_columns, filters, -1)
