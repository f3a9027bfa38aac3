"""The `digits-jax` program: it runs one command, and turns errors into short messages.

Each command is a file in `cli/`. To follow a training run, start at `cli/train.py`.
"""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

import jax
from jax.errors import JaxRuntimeError

from digits_jax.cli.arguments import PROGRAM, parse_command_line
from digits_jax.errors import DigitsError
from digits_jax.runtime.environment import VERSION
from digits_jax.runtime.setup import configure

# Exit statuses. A shell reports 130 for a program that Ctrl-C stopped.
_SUCCEEDED = 0
_FAILED = 1
_INTERRUPTED = 130


def main(
    arguments: Sequence[str] | None = None, after_imports: Callable[[], None] = lambda: None
) -> int:
    """Run one command line. It may be called many times in one process.

    Args:
        arguments: The words after `digits-jax`. By default they are this process's own.
        after_imports: Called once the command's modules are imported, just before it runs.

    Returns:
        The exit status, which is 0 if all went well.

    Raises:
        SystemExit: The words asked for help, or don't fit the command's usage.
    """
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["--version"]:
        print(PROGRAM, VERSION)
        return _SUCCEEDED
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name may hold bytes that the terminal can't show, and printing it must not fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    configure()
    try:
        command, flags, overrides = parse_command_line(words)
        after_imports()
        command.run(flags, overrides)
    except DigitsError as error:
        print(f"error: {error}", file=sys.stderr)
        return _FAILED
    except (MemoryError, JaxRuntimeError) as error:
        if isinstance(error, JaxRuntimeError) and "out of memory" not in str(error).lower():
            raise
        print("error: Out of memory. Try a smaller model, batch or data set.", file=sys.stderr)
        return _FAILED
    except BrokenPipeError:
        # The reader of our output has gone, as in `digits-jax ... | head`. Discard what is left,
        # or Python would try to write it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except KeyboardInterrupt as interrupt:
        notes = getattr(interrupt, "__notes__", [])  # The last one says how to continue the run.
        print("Interrupted.", *notes[-1:], file=sys.stderr)
        return _INTERRUPTED
    return _SUCCEEDED


def entry() -> int:
    """Run `main` as a whole process, which is what the `digits-jax` program does.

    Returns:
        The exit status.
    """
    # A request to terminate, as from a cluster's scheduler, is handled like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # `gc.freeze` tells Python's garbage collector to skip every object that exists so far. Going
    # through the objects of JAX's modules, during a run or at exit, would take 0.3 seconds.
    gc.freeze()
    status = main(after_imports=gc.freeze)
    if status != _SUCCEEDED and jax.distributed.is_initialized():
        sys.stdout.flush()
        os._exit(status)  # An ordinary exit would wait for the run's other processes.
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(entry())
