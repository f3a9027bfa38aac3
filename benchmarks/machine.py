"""The hardware and versions that a benchmark ran on."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

from digits_jax.runtime import environment

_PEERS = (
    "torch",
    "tensorflow",
    "tensorflow-cpu",
    "keras",
    "faiss-cpu",
    "scikit-learn",
    "onnxruntime",
)


def describe() -> dict[str, Any]:
    description = environment.describe()
    for name in _PEERS:
        with suppress(metadata.PackageNotFoundError):
            description["versions"][name] = metadata.version(name)
    return description | {"processor": _processor(), "blas": blas_environment()}


@cache
def blas_environment() -> dict[str, str]:
    """Give every OpenBLAS the kernels that NumPy's chose.

    Faiss carries an old one, which takes a newer processor for an ancient one and runs at a third
    of its speed.
    """
    found = [
        pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"
    ]
    return {"OPENBLAS_CORETYPE": found[0]} if found else {}


def _processor() -> str:
    if not (path := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    text = path.read_text()
    names = re.findall(r"model name\s*: (.*)", text) or [platform.machine()]
    return names[0] + (" (AVX-512)" if "avx512f" in text else " (AVX2)" if "avx2" in text else "")
