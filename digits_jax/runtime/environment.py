"""Facts about this installation: its version, its hardware and its folder for data sets."""

import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from digits_jax.runtime.setup import CACHE_HOME, usable_cores, uses_every_device

VERSION = "0.4.0"

_RECORDED_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy")


def data_home() -> Path:
    """Give the folder for downloaded data sets: `DIGITS_JAX_DATA`, or one in the user's cache."""
    folder = os.environ.get("DIGITS_JAX_DATA") or CACHE_HOME / "data"
    return Path(folder).expanduser()


def describe() -> dict[str, Any]:
    """Describe the hardware and software in use, so that a result can be reproduced.

    Returns:
        The "device" and "versions" sections of a run's results.json.
    """
    device = jax.local_devices()[0]
    return {
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "count": jax.device_count() if uses_every_device() else 1,
            "processes": jax.process_count(),
            "host": f"{platform.system()} {platform.machine()}",
            "cores": usable_cores(),
        },
        "versions": {
            "digits_jax": VERSION,
            "python": platform.python_version(),
            **_read_library_versions(),
        },
    }


@cache
def _read_library_versions() -> dict[str, str]:
    """Look up the installed version of each library that a result depends on."""
    return {name: version(name) for name in _RECORDED_LIBRARIES}
