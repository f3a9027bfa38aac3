"""Whole Python commands, one after another."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any


def python(commands: Sequence[Sequence[str]]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        for words in commands:
            subprocess.run([sys.executable, *words], cwd=folder, check=True)
        return {"steady": time.perf_counter() - start}
