"""Holding Ctrl-C and SIGTERM back until work is at a point where it can stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_held: list[int] = []


@contextmanager
def deferred() -> Iterator[None]:
    """A signal is delivered when the outermost block ends, and a second one at once."""
    kinds = (signal.SIGINT, signal.SIGTERM)
    before = {kind: signal.getsignal(kind) for kind in kinds}
    if threading.current_thread() is not threading.main_thread() or _hold in before.values():
        yield
        return
    for kind in kinds:
        if before[kind] is not signal.SIG_IGN:
            signal.signal(kind, _hold)
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, signal.SIG_DFL if handler is None else handler)
        if _held:
            kind = signal.Signals(_held[0])
            _held.clear()
            signal.raise_signal(kind)


def pending() -> bool:
    """Any thread may ask, and should then save its work and raise `KeyboardInterrupt`."""
    return bool(_held)


def _hold(kind: int, frame: Any) -> None:
    if _held:
        raise KeyboardInterrupt
    _held.append(kind)
