"""Two halves of a batch side by side."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax


def in_halves(function: Callable[[Array], Array], batch: Array) -> Array:
    """`function(batch)`, for a function that treats each row alone and changes no state.

    On a CPU the halves are independent chains of operations, forward and backward. XLA runs them
    at once, which suits small operations better than sharing each one between cores.
    """

    def halved(batch: Array) -> Array:
        return jnp.concatenate(
            [function(half) for half in jnp.array_split(batch, min(2, len(batch)))]
        )

    return lax.platform_dependent(batch, cpu=halved, default=function)
