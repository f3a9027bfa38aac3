"""The write-ups' two penalties on weights, before their strength is applied."""

from collections.abc import Callable

import jax.numpy as jnp
from flax import nnx
from jax import Array


def dense_mean_square(params: nnx.State, batch_size: int) -> Array:
    """The sum, over the dense kernels, of each one's mean square."""
    return sum((jnp.square(k).mean() for k in _kernels(params) if k.ndim == 2), jnp.float32(0))


def first_kernel_l2(params: nnx.State, batch_size: int) -> Array:
    """The first kernel's sum of squares, over twice the batch size."""
    return sum(
        (jnp.square(k).sum() / (2 * batch_size) for k in _kernels(params)[:1]), jnp.float32(0)
    )


def _kernels(params: nnx.State) -> list[Array]:
    """In order of attribute name, which in the built-in networks is the order of use."""
    return [variable[...] for path, variable in nnx.to_flat_state(params) if path[-1] == "kernel"]


PENALTIES: dict[str, Callable[[nnx.State, int], Array]] = {
    penalty.__name__: penalty for penalty in (dense_mean_square, first_kernel_l2)
}
