"""Layers to build your own network from. They are Flax's own layers, made faster on a CPU.

- `Conv` is `nnx.Conv`, a convolution.
- `Linear` is `nnx.Linear`, a dense layer.
- `max_pool` does the job of `nnx.max_pool`.
- `clear_padding` is for a network that reads strings.

`Conv` and `Linear` take the same arguments and hold the same variables as Flax's. Flax lets us
replace the function that does a layer's arithmetic, and we put in the tuned one from
`digits_jax.ops`. They all work with `jax.jit` and `jax.vmap`, and with every kind of derivative,
such as `jax.grad`, `jax.jvp` and `jax.hessian`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jax import Array, lax

from digits_jax.models.shapes import ColumnMask, Images
from digits_jax.ops.backends import run_in_compute_dtype
from digits_jax.ops.convolution import convolve
from digits_jax.ops.dense import matmul
from digits_jax.ops.pooling import max_pool
from digits_jax.ops.windows import Kernel, Padding

__all__ = ["Conv", "Linear", "clear_padding", "max_pool", "tune"]

# A convolution that sets one of these options is left to JAX.
_UNSUPPORTED_OPTIONS = ("precision", "preferred_element_type", "out_sharding")


def _conv_general_dilated(
    images: Array, kernel: Array, strides: Sequence[int], padding: Padding, **options: Any
) -> Array:
    """Stand in for `lax.conv_general_dilated` in `nnx.Conv`, which always puts channels last."""
    is_2d = images.ndim == 4
    dilates_images = max(options["lhs_dilation"]) > 1
    has_unsupported_option = any(options.get(name) for name in _UNSUPPORTED_OPTIONS)
    if not is_2d or dilates_images or has_unsupported_option:
        return lax.conv_general_dilated(images, kernel, strides, padding, **options)

    groups = options["feature_group_count"]
    if groups > 1:
        kernel = _expand_grouped_kernel(kernel, groups)
    return convolve(images, kernel, (strides[0], strides[1]), padding, options["rhs_dilation"])


def _expand_grouped_kernel(kernel: Kernel, groups: int) -> Kernel:
    """Turn a grouped kernel, whose filters each see one group of channels, into an ordinary one.

    The weights for the other groups' channels are zeros. Multiplying by them is wasted work, but
    inside a training loop it is still faster than XLA's gradients of a grouped convolution.
    """
    _, _, channels_per_group, filters = kernel.shape
    same_group = jnp.eye(groups, dtype=kernel.dtype)
    same_group = same_group.repeat(channels_per_group, axis=0).repeat(filters // groups, axis=1)
    return jnp.tile(kernel, (1, 1, groups, 1)) * same_group[None, None]


def _dot_general(inputs: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
    """Stand in for `lax.dot_general` in `nnx.Linear`. Only a plain matrix product is tuned."""
    if inputs.ndim != 2 or any(options.values()):
        return lax.dot_general(inputs, kernel, dimensions, **options)
    return run_in_compute_dtype(matmul, inputs, kernel)


Conv = partial(nnx.Conv, conv_general_dilated=_conv_general_dilated)
Linear = partial(nnx.Linear, dot_general=_dot_general)


def clear_padding(x: Images, mask: ColumnMask) -> Images:
    """Set the padding to the right of each line to zero.

    Call it after each layer of a reader. The next convolution then finds zeros past a line's end,
    just as it would at the edge of the array, so the result doesn't depend on the padding.

    Args:
        x: An array of shape (batch, height, width, channels). Pooling may have made it narrower
            than the mask.
        mask: The mask that the network was given.

    Returns:
        The same array, with zeros as its padding.
    """
    shrinkage = mask.shape[1] // x.shape[2]
    return jnp.where(mask[:, None, ::shrinkage, None], x, 0)


def tune(module: nnx.Module) -> None:
    """Switch every `nnx.Conv` and `nnx.Linear` in a network to the tuned operations.

    A layer that was given a function of its own for its arithmetic keeps that function.

    Args:
        module: The network, which is changed in place. Its weights stay as they are.
    """
    for _, layer in nnx.iter_modules(module):
        if isinstance(layer, nnx.Conv) and layer.conv_general_dilated is lax.conv_general_dilated:
            layer.conv_general_dilated = _conv_general_dilated
        if isinstance(layer, nnx.Linear) and layer.dot_general is lax.dot_general:
            layer.dot_general = _dot_general
