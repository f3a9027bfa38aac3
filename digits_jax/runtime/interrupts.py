"""Delaying a request to stop until the work has been saved.

The operating system asks a program to stop by sending it a signal: SIGINT when the user presses
Ctrl-C, or SIGTERM from `kill` or a cluster's job scheduler. Python would normally stop at once.
Inside `defer`, the signal is only recorded. The training loop asks `is_pending` between steps, and
saves a checkpoint before it stops.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_received_signals: list[int] = []  # This holds the one signal that is being delayed, if any.


@contextmanager
def defer() -> Iterator[None]:
    """Delay Ctrl-C and SIGTERM until the end of a `with` block.

    If such blocks are nested, the signal takes effect when the outermost one ends. A second signal
    is not delayed, so that a user who presses Ctrl-C twice doesn't have to wait.
    """
    previous_handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    already_deferred = _record_signal in previous_handlers.values()
    # Python lets only the main thread change what a signal does.
    in_main_thread = threading.current_thread() is threading.main_thread()
    if already_deferred or not in_main_thread:
        yield
        return

    for number, handler in previous_handlers.items():
        if handler is not signal.SIG_IGN:  # A signal that was being ignored stays ignored.
            signal.signal(number, _record_signal)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            # A handler that was not set from Python is given as None, and can't be put back.
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if _received_signals:
            delayed_signal = signal.Signals(_received_signals[0])
            _received_signals.clear()
            signal.raise_signal(delayed_signal)


def is_pending() -> bool:
    """Check whether a request to stop is being delayed. Any thread may ask.

    Returns:
        True if one is. The caller should then save its work and raise `KeyboardInterrupt`.
    """
    return bool(_received_signals)


def _record_signal(number: int, frame: FrameType | None) -> None:
    """Remember the first signal, and stop at once on a second."""
    if _received_signals:
        raise KeyboardInterrupt
    _received_signals.append(number)
