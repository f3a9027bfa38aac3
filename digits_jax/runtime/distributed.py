"""Several processes, on `jax.distributed`."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.errors import JaxRuntimeError
from jax.experimental import multihost_utils

from digits_jax.errors import ConfigError, LostProcessError

HEARTBEAT = 15  # Seconds of silence after which a process counts as lost.
_GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def connect(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    local_device_ids: Sequence[int] | None = None,
) -> None:
    """Join the other processes, before any JAX work. JAX finds what is left out, on a cluster.

    Args:
        coordinator: The first process's HOST:PORT. If that is loopback, it listens nowhere else.
        processes: How many processes there are.
        process_id: This one's number, from 0.
        local_device_ids: The GPUs that this process takes, counted from 0 among those that it can
            see. By default, processes that are known to share a host take one each.

    Raises:
        ConfigError: An argument is wrong or missing.
    """
    address = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS", "")
    if address and not re.fullmatch(r".+:\d{1,5}", address):
        raise ConfigError(f"The coordinator must be HOST:PORT, not {address}.")
    local = re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\]):\d+", address)
    if local_device_ids is None:
        shares_host = local and processes is not None and processes > 1
        local_device_ids = _default_gpus(process_id if shares_host else None)
    elif not local_device_ids or min(local_device_ids) < 0:
        raise ConfigError("The local device ids must be one or more numbers from 0 up, as in 0,1.")
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    # Only the first process fills it, and on JAX 0.12 a cached program never meets a fresh one.
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            local_device_ids=local_device_ids,
            heartbeat_timeout_seconds=HEARTBEAT,
            coordinator_bind_address=address if local else None,
        )
    except (ValueError, RuntimeError) as error:
        raise ConfigError(
            f"Can't join the other processes: {error} Off a cluster, give --coordinator,"
            " --processes and --process-id."
        ) from error


def _default_gpus(place_on_host: int | None) -> list[int] | None:
    """The GPUs for this process, given its number among several on one host, if that is known.

    None leaves the choice to JAX. It reads `JAX_LOCAL_DEVICE_IDS` first. Without that, it gives
    each process one GPU under Slurm or Open MPI, and every visible GPU elsewhere.
    """
    if os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    lists = [os.environ[name] for name in _GPU_LISTS if name in os.environ]
    if not lists:
        return None if place_on_host is None else [place_on_host]
    count = len(lists[0].split(",")) if lists[0] else 0
    # These GPUs are this process's alone. On a cluster, JAX would look for GPU 1 in the host's
    # second process, although that process counts its own GPUs from 0.
    if count == 1 or (count > 1 and "SLURM_GPUS_PER_TASK" in os.environ):
        return list(range(count))
    return None


@contextmanager
def watching() -> Iterator[None]:
    """Turn the failure of an exchange with another process into an error that says so."""
    try:
        yield
    except (JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not re.search("gloo|nccl|connection", str(error), re.I):
            raise
        raise LostProcessError(
            "Another process has stopped. If it gave no error of its own, run the same command"
            " with the same --workdir to continue, on any number of devices."
        ) from error


def leads() -> bool:
    """The first process writes the run."""
    return jax.process_index() == 0


def anyone(flag: bool) -> bool:
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.int32(flag)).any())


def from_leader(value: Any) -> Any:
    """The first process's value, which is anything that JSON holds."""
    if jax.process_count() == 1:
        return value
    return json.loads(bytes_from_leader(json.dumps(value).encode()))


def bytes_from_leader(content: bytes) -> bytes:
    length = int(multihost_utils.broadcast_one_to_all(np.int32(len(content))))
    sent = np.frombuffer(content, np.uint8) if leads() else np.zeros(length, np.uint8)
    return multihost_utils.broadcast_one_to_all(sent).astype(np.uint8).tobytes() if length else b""
