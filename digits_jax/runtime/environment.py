"""The versions, devices and folders that a result depends on."""

import os
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from digits_jax.runtime.setup import CACHE_HOME, usable_cores, uses_every_device

VERSION = "0.4.0"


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
            "cores": usable_cores(),
        },
        "versions": {
            "digits_jax": VERSION,
            "python": platform.python_version(),
            **_versions(),
        },
    }
