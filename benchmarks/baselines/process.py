"""Times whole Python commands, with their start-up and imports, as a user would wait for them."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence


def run_commands(commands: Sequence[Sequence[str]]) -> dict[str, float]:
    """Run Python commands one after another, in a temporary folder.

    Args:
        commands: For each command, the arguments that follow `python`.

    Returns:
        Under "steady", the seconds that they took together.

    Raises:
        subprocess.CalledProcessError: A command failed.
    """
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        for arguments in commands:
            subprocess.run([sys.executable, *arguments], cwd=folder, check=True)
        return {"steady": time.perf_counter() - start}
