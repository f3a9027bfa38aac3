"""Starting weights for a network's first convolution, made from the training images.

Neighbouring pixels are nearly equal, so the values in a small patch of an image are strongly
correlated, which slows training down. Whitening turns them into uncorrelated values of similar
size. To do that, we find the patches' principal components (the directions in which they vary
most), and divide each by its spread. Each component then becomes one filter of the convolution.
"""

import jax.numpy as jnp
from jax import lax

from digits_jax.ops.convolution import convolve
from digits_jax.ops.windows import Images, Kernel, Padding, Pair

_EPSILON = 1e-6  # This keeps blank images from dividing by zero.


def make_whitening_kernel(
    kernel: Kernel, images: Images, strides: Pair, padding: Padding, *, both_signs: bool = True
) -> Kernel:
    """Replace a kernel's filters by ones that whiten the images' patches.

    Args:
        kernel: The random starting weights, of shape (rows, columns, channels, filters).
        images: A sample of training images, of shape (batch, height, width, channels).
        strides: The convolution's strides.
        padding: The convolution's padding.
        both_signs: Whether each component is used twice, once with each sign, so that a ReLU after
            it loses nothing.

    Returns:
        A kernel of the same shape, with the strongest components first. Filters for which no
        component is left stay as they were.
    """
    *patch_shape, filters = kernel.shape
    patch_size = kernel.size // filters
    # Each filter of this kernel copies one value of the patch, so convolving cuts out the patches.
    identity = jnp.eye(patch_size).reshape(*patch_shape, patch_size)
    patches = convolve(images, identity, strides, padding).reshape(-1, patch_size)

    moments = jnp.matmul(patches.T, patches, precision=lax.Precision.HIGHEST) / len(patches)
    variances, components = jnp.linalg.eigh(moments)  # The weakest component comes first.
    # Adding the mean keeps the weakest components, which are mostly noise, from being magnified.
    components *= lax.rsqrt(variances + variances.mean() + _EPSILON)[None]

    count = min(patch_size, filters // 2 if both_signs else filters)
    strongest = components[:, ::-1][:, :count].reshape(*patch_shape, count)
    if both_signs:
        strongest = jnp.concatenate([strongest, -strongest], axis=3)
    return kernel.at[..., : strongest.shape[3]].set(strongest)
