"""A first kernel made from the training images' own patches."""

import jax.numpy as jnp
from jax import lax

from digits_jax.ops.convolution import Images, Kernel, convolve
from digits_jax.ops.windows import Padding, Pair


def whitened(kernel: Kernel, images: Images, strides: Pair, padding: Padding) -> Kernel:
    """`kernel`, with the patches' leading principal components for filters, each in both signs.

    With both signs, a ReLU loses nothing. Filters for which no component is left stay as they are.
    """
    *window, filters = kernel.shape
    size = kernel.size // filters
    patches = convolve(images, jnp.eye(size).reshape(*window, size), strides, padding)
    patches = patches.reshape(-1, size)
    moments = jnp.matmul(patches.T, patches, precision=lax.Precision.HIGHEST) / len(patches)
    variances, axes = jnp.linalg.eigh(moments)
    # Adding the mean keeps the faintest components from turning noise into signal.
    axes *= lax.rsqrt(variances + variances.mean() + 1e-6)[None]
    leading = axes[:, ::-1][:, : filters // 2].reshape(*window, min(size, filters // 2))
    return kernel.at[..., : 2 * leading.shape[3]].set(jnp.concatenate([leading, -leading], 3))
