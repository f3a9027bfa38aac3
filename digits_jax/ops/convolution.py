"""2-D convolution whose gradients stay fast on a CPU.

XLA's CPU backend has fast kernels only for NHWC images and HWIO kernels. JAX writes both gradients
as convolutions in other layouts, and XLA converts those only outside loops: in a scanned training
step they run as naive loops. Here both gradients are NHWC convolutions from the start.
"""

import math
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from digits_jax.ops import winograd
from digits_jax.ops.backends import in_compute_dtype, mode, tuned_on_cpu
from digits_jax.ops.shards import on_each_shard
from digits_jax.ops.windows import Padding, Pair, explicit_padding

Images = Float[Array, "batch height width channels"]
Kernel = Float[Array, "rows columns channels filters"]
Maps = Float[Array, "batch out_height out_width filters"]

_LARGE = 1e8  # Multiplications.
_PATCHES = 2**22  # Values. From 32 MB, the patches' memory is mapped afresh at every call.

_nhwc = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))


class _Geometry(NamedTuple):
    strides: Pair
    padding: tuple[Pair, ...]
    dilation: Pair


def convolve(
    images: Images,
    kernel: Kernel,
    strides: Pair = (1, 1),
    padding: Padding = "SAME",
    dilation: Pair = (1, 1),
) -> Maps:
    """As `lax.conv_general_dilated` on NHWC images; `dilation` spreads the kernel."""
    span = [(taps - 1) * gap + 1 for taps, gap in zip(kernel.shape[:2], dilation, strict=True)]
    pads = explicit_padding(padding, images.shape[1:3], span, strides)
    direct = partial(_convolve, _Geometry(strides, pads, dilation))

    def shard(images: Images, kernel: Kernel) -> Maps:
        if strides == dilation == (1, 1):
            if mode().predicting and winograd.pays_by_axis(images, kernel):
                return tuned_on_cpu(
                    partial(winograd.convolve_by_axis, pads), direct, images, kernel
                )
            if winograd.pays(images, kernel, pads):
                return tuned_on_cpu(partial(winograd.convolve, pads), direct, images, kernel)
        return direct(images, kernel)

    return on_each_shard(partial(in_compute_dtype, shard), (images,), kernel)


def _plain(geometry: _Geometry, images: Images, kernel: Kernel) -> Maps:
    return _nhwc(images, kernel, geometry.strides, geometry.padding, rhs_dilation=geometry.dilation)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _convolve(geometry: _Geometry, images: Images, kernel: Kernel) -> Maps:
    def tuned(images: Images, kernel: Kernel) -> Maps:
        pieces = _pieces(geometry, kernel, 2, images)
        return jnp.concatenate([_plain(geometry, piece, kernel) for (piece,) in pieces])

    return tuned_on_cpu(tuned, partial(_plain, geometry), images, kernel)


def _forward(geometry: _Geometry, images: Images, kernel: Kernel) -> tuple[Maps, tuple[Array, ...]]:
    return _convolve(geometry, images, kernel), (images, kernel)


def _backward(geometry: _Geometry, inputs: tuple[Images, Kernel], grad: Maps) -> tuple[Array, ...]:
    def tuned(images: Images, kernel: Kernel, grad: Maps) -> tuple[Array, ...]:
        few, many = (_pieces(geometry, kernel, count, images, grad) for count in (2, 8))
        return (
            jnp.concatenate([_image_gradient(geometry, x, kernel, g) for x, g in few]),
            reduce(jnp.add, [_kernel_gradient(geometry, x, kernel, g) for x, g in many]),
        )

    def plain(images: Images, kernel: Kernel, grad: Maps) -> tuple[Array, ...]:
        return jax.vjp(partial(_plain, geometry), images, kernel)[1](grad)

    return tuned_on_cpu(tuned, plain, *inputs, grad)


_convolve.defvjp(_forward, _backward)


def _pieces(
    geometry: _Geometry, kernel: Kernel, count: int, *batched: Array
) -> list[tuple[Array, ...]]:
    """A large convolution's batch, cut into at least `count`.

    JAX 0.10 gives each convolution one thread, so pieces run side by side. Small pieces also keep
    the kernel gradient's transposes in cache.
    """
    batch, height, width, _ = batched[0].shape
    products = batch * height * width * kernel.size // math.prod(geometry.strides)
    count = max(count if products > _LARGE else 1, products // kernel.shape[3] // _PATCHES + 1)
    return list(zip(*(jnp.array_split(array, min(count, batch)) for array in batched), strict=True))


def _kernel_gradient(geometry: _Geometry, images: Images, kernel: Kernel, grad: Maps) -> Kernel:
    """Slide the output's gradient over the images, with batch and channels exchanged."""
    rows, columns = kernel.shape[:2]
    taps = _nhwc(
        images.transpose(3, 1, 2, 0),
        grad.transpose(1, 2, 0, 3),
        geometry.dilation,
        geometry.padding,
        rhs_dilation=geometry.strides,
    )
    return taps[:, :rows, :columns].transpose(1, 2, 0, 3)


def _image_gradient(geometry: _Geometry, images: Images, kernel: Kernel, grad: Maps) -> Images:
    """Convolve the output's gradient with the flipped kernel, one phase of the stride at a time.

    Under stride s, a pixel only meets every s-th tap. So each of the s x s phases is a small
    convolution of stride 1, and they run as one, where the textbook form multiplies mostly zeros.
    """
    batch, height, width, channels = images.shape
    down, across = geometry.strides
    zero = jnp.zeros((), kernel.dtype)
    kernel = lax.pad(kernel, zero, [(0, 0, gap - 1) for gap in (*geometry.dilation, 1, 1)])
    rows, columns, _, filters = kernel.shape
    kernel = jnp.pad(kernel, ((0, -rows % down), (0, -columns % across), (0, 0), (0, 0)))
    phases = kernel.reshape(-1, down, kernel.shape[1] // across, across, channels, filters)
    phases = phases[::-1, :, ::-1].transpose(0, 2, 5, 1, 3, 4)

    # Compute only the cells of s x s pixels that overlap the image, not those in its padding.
    cells, offsets = [], []
    for axis, (size, stride) in enumerate(zip((height, width), geometry.strides, strict=True)):
        before = geometry.padding[axis][0]
        first, end = before // stride, -(-(before + size) // stride)
        cells.append((phases.shape[axis] - 1 - first, end - grad.shape[axis + 1]))
        offsets.append(before % stride)
    pixels = _nhwc(grad, phases.reshape(*phases.shape[:3], -1), (1, 1), cells)
    pixels = pixels.reshape(*pixels.shape[:3], down, across, channels).swapaxes(2, 3)
    pixels = pixels.reshape(batch, pixels.shape[1] * down, -1, channels)
    top, left = offsets
    return pixels[:, top : top + height, left : left + width]
