"""Process-wide settings, and the devices and versions that a result depends on."""

import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from platformdirs import user_cache_path

VERSION = "0.4.0"
CACHE_HOME = user_cache_path("digits_jax", appauthor=False)
_CPU_IS_SPLIT = threading.Event()
_IMPORTING = threading.RLock()  # Threads share `sys.path`, and a sweep trains in two.


def configure() -> None:
    """Keep compiled programs between processes, and show the CPU as two devices.

    Call it before any JAX work, and after any settings of your own. A second call changes nothing.

    The programs take up to 1 GB in the user's cache folder. If you have chosen a folder yourself,
    with `JAX_COMPILATION_CACHE_DIR` or `jax.config`, no cache setting is changed.
    `JAX_NUM_CPU_DEVICES=1` keeps the CPU whole.
    """
    forced = "device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and not forced:
        with suppress(RuntimeError):  # Once JAX has started, its devices are fixed.
            jax.config.update("jax_num_cpu_devices", min(2, _cores()))
            _CPU_IS_SPLIT.set()
    if not jax.config.values["jax_compilation_cache_dir"]:
        _use_own_cache()


def _use_own_cache() -> None:
    """Cache every program in our own folder, up to 1 GB, unless the user has said otherwise."""
    for name, jax_default, ours in (
        ("jax_compilation_cache_max_size", -1, 2**30),
        ("jax_persistent_cache_min_compile_time_secs", 1, 0),
    ):
        if jax.config.values[name] == jax_default and name.upper() not in os.environ:
            jax.config.update(name, ours)
    # With a limit, JAX fails on entries that were written without one, so they are kept apart.
    unlimited = jax.config.values["jax_compilation_cache_max_size"] == -1
    folder = CACHE_HOME / ("compiled-unlimited" if unlimited else "compiled")
    jax.config.update("jax_compilation_cache_dir", str(folder))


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


def uses_every_device() -> bool:
    """Several devices share all work, unless they are only `configure`'s halves of a CPU."""
    halves = _CPU_IS_SPLIT.is_set() and jax.default_backend() == "cpu" and jax.process_count() == 1
    return jax.device_count() > 1 and not halves


def data_home() -> Path:
    return Path(os.environ.get("DIGITS_JAX_DATA") or CACHE_HOME / "data").expanduser()


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")}


def describe() -> dict[str, Any]:
    device = jax.local_devices()[0]
    return {
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "count": jax.device_count() if uses_every_device() else 1,
            "processes": jax.process_count(),
            "host": f"{platform.system()} {platform.machine()}",
            "cores": _cores(),
        },
        "versions": {
            "digits_jax": VERSION,
            "python": platform.python_version(),
            **_versions(),
        },
    }


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
