"""Process-wide settings, and the devices and versions that a result depends on."""

import os
import threading
from contextlib import suppress

import jax
from platformdirs import user_cache_path

CACHE_HOME = user_cache_path("digits_jax", appauthor=False)
_CPU_IS_SPLIT = threading.Event()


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
            jax.config.update("jax_num_cpu_devices", min(2, usable_cores()))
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


def uses_every_device() -> bool:
    """Several devices share all work, unless they are only `configure`'s halves of a CPU."""
    halves = _CPU_IS_SPLIT.is_set() and jax.default_backend() == "cpu" and jax.process_count() == 1
    return jax.device_count() > 1 and not halves


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
