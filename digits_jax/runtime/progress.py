"""How a long job, such as a download or training, tells its caller how far it has got.

The job is given a function, and calls it from time to time, as in `progress("training", 50, 200)`.
The library itself prints nothing. The command line gives a function that draws a progress bar.
"""

from collections.abc import Callable

# The type of such a function. Its arguments are those of `no_progress`.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """Ignore a report of progress. This is the default wherever a `Progress` is wanted.

    Args:
        task: The name of the job, such as "training".
        done: How much of it is finished, in its own unit, such as steps or bytes.
        total: How much there is in all, in the same unit.
    """
