"""Choosing among an operation's forms, by the backend and by what is being traced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from jax import Array, lax


class Mode(NamedTuple):
    """Set inside the function that is traced, since JAX's caches know nothing of it."""

    predicting: bool = False  # No gradient is taken.
    exporting: bool = False  # To a converter that can follow only the plain forms.
    dtype: str = "float32"  # Of convolutions and matrix products.


_MODE = ContextVar("mode", default=Mode())  # noqa: B039 (It is immutable.)
mode = _MODE.get


@contextmanager
def tracing(**changes: Any) -> Iterator[None]:
    token = _MODE.set(mode()._replace(**changes))
    try:
        yield
    finally:
        _MODE.reset(token)


def tuned_on_cpu(tuned: Callable[..., Any], plain: Callable[..., Any], *arrays: Any) -> Any:
    """The choice is made when a program is lowered, so one trace serves every backend."""
    if mode().exporting:
        return plain(*arrays)
    return lax.platform_dependent(*arrays, cpu=tuned, default=plain)


def in_compute_dtype(
    product: Callable[[Array, Array], Array], inputs: Array, kernel: Array
) -> Array:
    """The result has the inputs' type again, so what lies between products keeps its digits."""
    if mode().dtype == "float32" or mode().exporting:
        return product(inputs, kernel)
    return product(inputs.astype(mode().dtype), kernel.astype(mode().dtype)).astype(inputs.dtype)
