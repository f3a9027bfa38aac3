"""Importing an optional library without meeting a user's file of the same name."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_IMPORTING = threading.RLock()  # Threads share `sys.path`, and a sweep trains in two.


@contextmanager
def only_installed_packages() -> Iterator[None]:
    """Keep the user's own files out of the imports in a `with` block.

    Python looks first in the working directory or beside the script. There, a folder of logs named
    `tensorboard` or a script named `onnx.py` would be taken for the library of that name.
    """
    theirs = {Path().resolve()}
    if script := getattr(sys.modules.get("__main__"), "__file__", None):
        theirs.add(Path(script).resolve().parent)

    def is_hidden(entry: str) -> bool:
        # Pip leaves a .dist-info for each package, so a folder with one holds real libraries.
        return Path(entry).resolve() in theirs and not any(Path(entry).glob("*.dist-info"))

    with _IMPORTING:
        before = sys.path
        sys.path = [entry for entry in before if not is_hidden(entry)]
        try:
            yield
        finally:
            # A library may have added entries of its own.
            before += [entry for entry in sys.path if entry not in before]
            sys.path = before
