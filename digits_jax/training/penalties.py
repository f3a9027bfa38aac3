"""The write-ups' two penalties on large weights, which are added to the loss."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import nnx
from jax import Array


def dense_mean_square(params: nnx.State, batch_size: int) -> Array:
    """Compute the MNIST write-up's penalty.

    Args:
        params: The model's weights.
        batch_size: Unused. Every penalty is called with the same arguments.

    Returns:
        The sum, over the dense layers, of the mean square of each one's kernel.
    """
    penalty = jnp.float32(0)
    for kernel in _find_kernels(params):
        if kernel.ndim == 2:
            penalty += jnp.square(kernel).mean()
    return penalty


def first_kernel_l2(params: nnx.State, batch_size: int) -> Array:
    """Compute the SVHN write-up's penalty.

    Args:
        params: The model's weights.
        batch_size: The number of images in a step.

    Returns:
        The sum of the squares in the first kernel, divided by twice the batch size.
    """
    kernels = _find_kernels(params)
    if not kernels:
        return jnp.float32(0)
    return jnp.square(kernels[0]).sum() / (2 * batch_size)


# The value of `config.penalty.name` chooses one of these.
PENALTIES: dict[str, Callable[..., Array]] = {
    "dense_mean_square": dense_mean_square,
    "first_kernel_l2": first_kernel_l2,
}


def _find_kernels(params: nnx.State) -> list[Array]:
    """List the kernels by attribute name, which in the built-in networks is the order of use."""
    return [variable[...] for path, variable in nnx.to_flat_state(params) if path[-1] == "kernel"]
