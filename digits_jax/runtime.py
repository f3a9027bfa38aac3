"""Process-wide settings, and the devices and versions that a result depends on."""

import os
import platform
from importlib.metadata import version
from typing import Any

import jax
from platformdirs import user_cache_path

VERSION = "0.1.0"
CACHE_HOME = user_cache_path("digits_jax", appauthor=False)


def configure() -> None:
    """Keep compiled programs between processes: up to 1 GB, in the user's cache folder.

    Call it before any JAX work. `JAX_COMPILATION_CACHE_DIR` chooses another folder.
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(CACHE_HOME / "compiled"))
    jax.config.update("jax_compilation_cache_max_size", 2**30)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def describe() -> dict[str, Any]:
    device = jax.local_devices()[0]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    packages = ("jax", "jaxlib", "flax", "optax", "numpy")
    return {
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "host": f"{platform.system()} {platform.machine()}",
            "cores": cores,
        },
        "versions": {
            "digits_jax": VERSION,
            "python": platform.python_version(),
            **{name: version(name) for name in packages},
        },
    }
