"""The fingerprint of a user's code, which saved runs hold."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

from digits_jax.config import source_code
from digits_jax.config.source_code import source_fingerprint

USER_FILE = """
import functools
import optax

SETTINGS = {"decay": 0.1, "betas": (0.9, 0.99)}
NO_REPR = object()

def scale(rate, factor=2):
    return rate * factor

class Rates:
    warm_up = 3

    @staticmethod
    def halve(rate):
        return scale(rate, 0.5)

def optimizer(config, learning_rate):
    return optax.lion(Rates.halve(learning_rate), *SETTINGS["betas"]), NO_REPR

with_config = functools.partial(optimizer, None)
"""


def fingerprint_from_file(file_name, text, name):
    """Write `text` to a file, run it as a config file is run, and hash one of its definitions."""
    Path(file_name).write_text(text)
    return source_fingerprint(runpy.run_path(file_name)[name])


def test_the_hashes_that_saved_runs_hold_never_change():
    assert fingerprint_from_file("a.py", USER_FILE, "optimizer") == "a633680fd27fc772"
    assert fingerprint_from_file("b.py", USER_FILE, "with_config") == "1997fb7e6e175c56"


def test_a_change_to_a_helper_function_changes_the_hash():
    edited = USER_FILE.replace("rate * factor", "rate / factor")
    before = fingerprint_from_file("before.py", USER_FILE, "optimizer")
    assert fingerprint_from_file("after.py", edited, "optimizer") != before


def test_code_with_no_source_has_the_same_hash_in_every_process():
    # The module is run by its path, because importing the whole package would take seconds.
    program = (
        "import runpy\n"
        "def loss(name):\n"
        "    return name in {'a', 'b', 'c', 'd', None}, lambda: object()\n"
        f"print(runpy.run_path({source_code.__file__!r})['source_fingerprint'](loss))\n"
    )
    hashes = set()
    for hash_seed in ("1", "2", "3"):  # This variable changes the order of a set of strings.
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        hashes.add(subprocess.check_output([sys.executable, "-c", program], env=environment))
    assert len(hashes) == 1
