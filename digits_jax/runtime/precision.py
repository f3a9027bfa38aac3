"""Computing with 32-bit numbers, even if the user has switched on JAX's 64-bit types.

With `JAX_ENABLE_X64=1`, new arrays, random numbers and Python's numbers all become 64-bit. That
also happens inside Flax, Optax and a user's network, and would change our results. So the setting
is switched off while our functions are compiled and run. This affects only one thread, and only
for one call, so the user's own JAX code keeps its 64 bits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from typing import Any

import jax


@contextmanager
def in_32_bits() -> Iterator[None]:
    """Switch JAX's 64-bit types off for a `with` block, or for a function that this decorates.

    Put it around a call to a function made by `jax.jit`, not inside that function. JAX converts
    the arguments before it runs the function's body and compiles after, so both would be missed.
    """
    with jax.enable_x64(False):
        yield


class Jit32:
    """A function that is compiled as by `jax.jit`, but always with 32-bit types.

    Attributes:
        trace: The `trace` method of `jax.jit`, in 32 bits. It records the function's operations.
        lower: The `lower` method, in 32 bits. It turns them into the compiler's input.
        eval_shape: The `eval_shape` method, in 32 bits. It finds the shapes of the results.
    """

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        """Wrap a function. It is compiled when it is first called.

        Args:
            function: The function to compile.
            **options: Options for `jax.jit`, such as `static_argnums`.
        """
        update_wrapper(self, function)  # This copies the function's name and docstring.
        self._jitted = jax.jit(function, **options)
        self.trace = in_32_bits()(self._jitted.trace)
        self.lower = in_32_bits()(self._jitted.lower)
        self.eval_shape = in_32_bits()(self._jitted.eval_shape)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the compiled function with these arguments, and return its result."""
        with in_32_bits():
            return self._jitted(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        """Take any other attribute from the function that `jax.jit` made."""
        return getattr(self._jitted, name)
