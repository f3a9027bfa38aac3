"""Describes the hardware and the library versions that a benchmark runs on."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

from digits_jax.runtime import environment

_BASELINE_PACKAGES = (
    "torch",
    "tensorflow",
    "tensorflow-cpu",
    "keras",
    "faiss-cpu",
    "scikit-learn",
    "onnxruntime",
)


def describe_machine() -> dict[str, Any]:
    """Return the device, the processor, the BLAS settings and every library's version."""
    description = environment.describe()
    for name in _BASELINE_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            description["versions"][name] = metadata.version(name)
    return description | {"processor": _processor_name(), "blas": blas_environment()}


@cache
def blas_environment() -> dict[str, str]:
    """Make every copy of OpenBLAS use the routines that NumPy's copy chose for this processor.

    OpenBLAS is a library for matrix products, and several packages bring their own copy of it.
    Faiss brings an old one, which mistakes a new processor for a very old one and then runs at a
    third of its speed. That would make the comparison unfair to Faiss.

    Returns:
        Environment variables for a new process. There are none if NumPy doesn't use OpenBLAS.
    """
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            return {"OPENBLAS_CORETYPE": library["architecture"]}
    return {}


def _processor_name() -> str:
    """Name the processor and, on Linux, the widest vector instructions that it has."""
    path = Path("/proc/cpuinfo")
    if not path.exists():
        return platform.processor()
    text = path.read_text()
    names = re.findall(r"model name\s*: (.*)", text)
    name = names[0] if names else platform.machine()
    if "avx512f" in text:
        return f"{name} (AVX-512)"
    if "avx2" in text:
        return f"{name} (AVX2)"
    return name
