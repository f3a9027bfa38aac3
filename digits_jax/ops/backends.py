"""Choosing between an operation's tuned form and its plain one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from jax import lax

_PLAIN = ContextVar("plain", default=False)
exporting = _PLAIN.get


def tuned_on_cpu(tuned: Callable[..., Any], plain: Callable[..., Any], *arrays: Any) -> Any:
    """The choice is made when a program is lowered, so one trace serves every backend."""
    if exporting():
        return plain(*arrays)
    return lax.platform_dependent(*arrays, cpu=tuned, default=plain)


@contextmanager
def plain_forms() -> Iterator[None]:
    """Trace the plain forms alone, for a converter that can't follow the choice."""
    token = _PLAIN.set(True)
    try:
        yield
    finally:
        _PLAIN.reset(token)
