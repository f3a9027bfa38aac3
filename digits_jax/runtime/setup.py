"""JAX's settings for the whole process: the CPU's devices, and the cache of compiled programs."""

import os
import threading

import jax
from platformdirs import user_cache_path

CACHE_HOME = user_cache_path("digits_jax", appauthor=False)

_CPU_IS_SPLIT = threading.Event()
_SPLIT_CAME_TOO_LATE = threading.Event()


def configure() -> None:
    """Keep compiled programs between processes, and show the CPU to JAX as two devices.

    Call it before any JAX work, and after any settings of your own. A second call changes nothing.

    The programs take up to 1 GB in the user's cache folder. If you have chosen a folder yourself,
    with `JAX_COMPILATION_CACHE_DIR` or `jax.config`, no cache setting is changed.
    `JAX_NUM_CPU_DEVICES=1` keeps the CPU whole.
    """
    split_cpu()
    if not jax.config.values["jax_compilation_cache_dir"]:
        _use_own_cache()


def split_cpu() -> None:
    """Show the CPU to JAX as two devices, unless the user has chosen a number.

    Most CNNs train faster when each of two devices takes half of the batch. That changes the
    rounding, so every entry point calls this, and Python gives the same bits as the command line.
    """
    chosen_by_flag = "device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen_by_flag or jax.config.values["jax_num_cpu_devices"] >= 0:
        return
    try:
        jax.config.update("jax_num_cpu_devices", min(2, usable_cores()))
    except RuntimeError:  # Once JAX has computed anything, its devices are fixed.
        _SPLIT_CAME_TOO_LATE.set()
    else:
        _CPU_IS_SPLIT.set()


def split_came_too_late() -> bool:
    """Tell whether the CPU is one device only because JAX started before `split_cpu` ran."""
    return _SPLIT_CAME_TOO_LATE.is_set() and jax.default_backend() == "cpu" and usable_cores() > 1


def uses_every_device() -> bool:
    """Tell whether several devices share all the work.

    They do whenever there are several, unless they are only the two halves of one CPU.
    """
    only_halves = (
        _CPU_IS_SPLIT.is_set() and jax.default_backend() == "cpu" and jax.process_count() == 1
    )
    return jax.device_count() > 1 and not only_halves


def usable_cores() -> int:
    """Count the CPU cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _use_own_cache() -> None:
    """Cache every program in our own folder, up to 1 GB, unless the user has said otherwise."""
    _change_default("jax_compilation_cache_max_size", jax_default=-1, ours=2**30)
    _change_default("jax_persistent_cache_min_compile_time_secs", jax_default=1, ours=0)
    # With a limit, JAX fails on entries that were written without one, so they are kept apart.
    unlimited = jax.config.values["jax_compilation_cache_max_size"] == -1
    folder = CACHE_HOME / ("compiled-unlimited" if unlimited else "compiled")
    jax.config.update("jax_compilation_cache_dir", str(folder))


def _change_default(name: str, jax_default: int, ours: int) -> None:
    """Change a JAX setting, unless the user has set it."""
    if jax.config.values[name] == jax_default and name.upper() not in os.environ:
        jax.config.update(name, ours)
