"""Importing an optional library even if the user has a file or folder of the same name.

Python looks for a module in each folder of `sys.path` in turn, and the first is the working
directory or the script's folder. There, a folder of logs named `tensorboard` or a script named
`onnx.py` would be imported in place of the library.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# All threads share `sys.path`, and a sweep may train in two threads, so they must take turns.
_PATH_LOCK = threading.RLock()


@contextmanager
def only_installed_packages() -> Iterator[None]:
    """Hide the user's own files from the imports in a `with` block."""
    user_folders = _find_user_folders()

    def should_hide(entry: str) -> bool:
        folder = Path(entry)
        # Pip leaves a .dist-info for each package, so a folder with one holds real libraries.
        return folder.resolve() in user_folders and not any(folder.glob("*.dist-info"))

    with _PATH_LOCK:
        original_path = sys.path
        sys.path = [entry for entry in original_path if not should_hide(entry)]
        try:
            yield
        finally:
            # Keep any entries that a library added while it was being imported.
            added = [entry for entry in sys.path if entry not in original_path]
            original_path.extend(added)
            sys.path = original_path


def _find_user_folders() -> set[Path]:
    """Find the working directory and, if a script is running, the folder that it is in."""
    folders = {Path().resolve()}
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    if script:
        folders.add(Path(script).resolve().parent)
    return folders
