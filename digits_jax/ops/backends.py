"""Choose how an operation is computed, by the hardware and by what the program is for.

A backend is a kind of hardware that JAX runs on: a CPU, a GPU or a TPU. Most operations here have a
tuned version for the CPU, and a plain version for the other backends.

Tracing is JAX's first pass over a function, in which it records the operations to compile. Code
that calls a model can say, with `tracing`, what the recorded program is for. The operations deep
inside the model then read that with `current_mode`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from jax import Array, lax


class Mode(NamedTuple):
    """What the program that is being traced is for.

    Attributes:
        predicting: No gradient will be taken, so a version with slow gradients may be used.
        exporting: The program goes to the ONNX converter, which can follow only plain versions.
        dtype: The number type in which convolutions and matrix products are computed.
    """

    predicting: bool = False
    exporting: bool = False
    dtype: str = "float32"


_MODE = ContextVar("mode", default=Mode())  # noqa: B039 (The default is immutable.)


def current_mode() -> Mode:
    """Give the mode that the enclosing `tracing` blocks have set."""
    return _MODE.get()


@contextmanager
def tracing(**changes: Any) -> Iterator[None]:
    """Change the mode for the length of a `with` block.

    Use it inside the function that is jitted, not around the call. JAX knows nothing of the mode,
    so it would reuse a program that it had traced in another mode.

    Args:
        **changes: New values for fields of `Mode`.
    """
    token = _MODE.set(current_mode()._replace(**changes))
    try:
        yield
    finally:
        _MODE.reset(token)


def choose_by_backend(
    *arrays: Array, cpu: Callable[..., Array], plain: Callable[..., Array]
) -> Array:
    """Call the tuned version of an operation on a CPU, and the plain version anywhere else.

    JAX traces both and chooses when it compiles, so one trace serves every backend.

    Args:
        *arrays: The operation's arguments.
        cpu: The version that is tuned for a CPU.
        plain: The version for other backends, and for exporting.

    Returns:
        The result of the chosen version.
    """
    if current_mode().exporting:
        return plain(*arrays)
    return lax.platform_dependent(*arrays, cpu=cpu, default=plain)


def run_in_compute_dtype(
    product: Callable[[Array, Array], Array], inputs: Array, kernel: Array
) -> Array:
    """Compute a convolution or a matrix product in the number type that the mode asks for.

    Args:
        product: The operation, which is called as `product(inputs, kernel)`.
        inputs: The layer's inputs.
        kernel: The layer's weights.

    Returns:
        The product, converted back to the type of `inputs`. So the steps between two products,
        such as BatchNorm, keep their full precision.
    """
    mode = current_mode()
    if mode.dtype == "float32" or mode.exporting:
        return product(inputs, kernel)
    result = product(inputs.astype(mode.dtype), kernel.astype(mode.dtype))
    return result.astype(inputs.dtype)
