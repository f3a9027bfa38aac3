"""How long jobs tell a caller where they are. The library itself draws nothing."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # A task's name, the work done and the work in all.


def no_progress(task: str, done: int, total: int) -> None:
    """The default: tell nobody."""
