"""Public layers. They take the arguments, and hold the variables, of Flax's own."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax

from digits_jax.ops.backends import in_compute_dtype
from digits_jax.ops.convolution import convolve
from digits_jax.ops.dense import matmul
from digits_jax.ops.pooling import max_pool
from digits_jax.ops.windows import Padding

__all__ = ["Conv", "Linear", "max_pool", "tune"]


def _conv_general_dilated(
    images: Array, kernel: Array, strides: Sequence[int], padding: Padding, **options: Any
) -> Array:
    """What `nnx.Conv` calls, always with channels last."""
    special = ("precision", "preferred_element_type", "out_sharding")
    if images.ndim != 4 or max(options["lhs_dilation"]) > 1 or any(map(options.get, special)):
        return lax.conv_general_dilated(images, kernel, strides, padding, **options)
    if (groups := options["feature_group_count"]) > 1:
        # A block-diagonal kernel wastes products, yet beats XLA's grouped gradients in a loop.
        own_group = jnp.eye(groups, dtype=kernel.dtype).repeat(kernel.shape[2], 0)
        own_group = own_group.repeat(kernel.shape[3] // groups, 1)
        kernel = jnp.tile(kernel, (1, 1, groups, 1)) * own_group[None, None]
    return convolve(images, kernel, (strides[0], strides[1]), padding, options["rhs_dilation"])


def _dot_general(inputs: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
    """What `nnx.Linear` calls."""
    if inputs.ndim != 2 or any(options.values()):
        return lax.dot_general(inputs, kernel, dimensions, **options)
    return in_compute_dtype(matmul, inputs, kernel)


Conv = partial(nnx.Conv, conv_general_dilated=_conv_general_dilated)
Linear = partial(nnx.Linear, dot_general=_dot_general)


def tune(module: nnx.Module) -> None:
    """Put every stock `nnx.Conv` and `nnx.Linear` in `module` on the tuned operations."""
    for _, layer in nnx.iter_modules(module):
        if isinstance(layer, nnx.Conv) and layer.conv_general_dilated is lax.conv_general_dilated:
            layer.conv_general_dilated = _conv_general_dilated
        if isinstance(layer, nnx.Linear) and layer.dot_general is lax.dot_general:
            layer.dot_general = _dot_general
