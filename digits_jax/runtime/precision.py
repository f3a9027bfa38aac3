"""Computing in 32 bits, even where the user has switched on JAX's 64-bit types.

With `JAX_ENABLE_X64=1`, new arrays, random draws and Python's numbers become 64-bit, in Flax, Optax
and a user's network too. So the setting is switched off while our programs are built and run. That
holds for one thread and one call, and the user's own JAX code keeps its 64 bits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from typing import Any

import jax


@contextmanager
def in_32_bits() -> Iterator[None]:
    """Switch JAX's 64-bit types off for a `with` block, or for a function that this decorates.

    It belongs around a call to a jitted function, not inside the function. JAX converts the
    arguments before it runs the body, and compiles afterwards.
    """
    with jax.enable_x64(False):
        yield


class Jit32:
    """Like `jax.jit(function, **options)`, but it is always traced and run in 32 bits."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._jitted = jitted = jax.jit(function, **options)
        self.trace = in_32_bits()(jitted.trace)
        self.lower = in_32_bits()(jitted.lower)
        self.eval_shape = in_32_bits()(jitted.eval_shape)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with in_32_bits():
            return self._jitted(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        """Everything else is the jitted function's own."""
        return getattr(self._jitted, name)
