"""Sharing one run among several processes, which may be on different hosts (computers).

Every process runs the same program. They find each other through the "coordinator", a small
server inside process 0. Process 0 is also the "leader": the only one that writes the run's files.
A "loopback" address, such as 127.0.0.1 or localhost, can be reached only from the same host.

Except for `connect`, everything here also works in an ordinary run with one process. See
docs/devices.md for how to start several.
"""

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

_HEARTBEAT_TIMEOUT_SECONDS = 15  # A process that is silent for this long counts as lost.

_ADDRESS = re.compile(r".+:\d{1,5}")
_LOOPBACK_ADDRESS = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+")

# Gloo and NCCL are the libraries that send arrays between CPUs and between GPUs.
_COMMUNICATION_ERROR = re.compile("gloo|nccl|connection", re.IGNORECASE)

# These environment variables limit which GPUs a process can see, on NVIDIA's and AMD's hardware.
_VISIBLE_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def connect(
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    local_device_ids: Sequence[int] | None = None,
) -> None:
    """Join the other processes of a run. Call this before any other JAX work.

    On a cluster that JAX knows, such as Slurm or Cloud TPU, it finds the arguments that you omit.

    Args:
        coordinator: The address of process 0, as HOST:PORT. With a loopback address, process 0
            accepts connections only from its own host.
        processes: How many processes there are.
        process_id: This process's number, counted from 0.
        local_device_ids: The GPUs that this process takes, counted from 0 among those that it can
            see. By default, processes that are known to share a host take one each.

    Raises:
        ConfigError: An argument is wrong or missing.
    """
    address = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS", "")
    if address and not _ADDRESS.fullmatch(address):
        raise ConfigError(f"The coordinator must be HOST:PORT, not {address}.")
    is_loopback = _LOOPBACK_ADDRESS.fullmatch(address) is not None

    if local_device_ids is None:
        shares_host = is_loopback and processes is not None and processes > 1
        local_device_ids = _choose_default_gpus(process_id if shares_host else None)
    elif not local_device_ids or min(local_device_ids) < 0:
        raise ConfigError("The local device ids must be one or more numbers from 0 up, as in 0,1.")

    # This service would catch the SIGTERM signal, which we need in order to save before stopping.
    jax.config.update("jax_enable_preemption_service", False)
    # Only process 0 writes compiled programs to the cache, so the others would compile their own.
    # On JAX 0.12, a program from the cache never connects to one that was freshly compiled.
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            local_device_ids=local_device_ids,
            heartbeat_timeout_seconds=_HEARTBEAT_TIMEOUT_SECONDS,
            coordinator_bind_address=address if is_loopback else None,
        )
    except (ValueError, RuntimeError) as error:
        raise ConfigError(
            f"Can't join the other processes: {error} If you are not on a cluster, give"
            " --coordinator, --processes and --process-id."
        ) from error


def _choose_default_gpus(number_on_host: int | None) -> list[int] | None:
    """Choose the GPUs for a process that was not told which to take.

    Args:
        number_on_host: The process's number among several on one host, or None if that is unknown.

    Returns:
        The GPUs' ids, or None to leave the choice to JAX. JAX reads `JAX_LOCAL_DEVICE_IDS` first.
        Without that, it gives each process one GPU under the job launchers Slurm and Open MPI, and
        every visible GPU elsewhere.
    """
    if os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    gpu_lists = [os.environ[name] for name in _VISIBLE_GPU_VARIABLES if name in os.environ]
    if not gpu_lists:
        return None if number_on_host is None else [number_on_host]

    visible_count = len(gpu_lists[0].split(",")) if gpu_lists[0] else 0
    assigned_by_slurm = visible_count > 1 and "SLURM_GPUS_PER_TASK" in os.environ
    if visible_count == 1 or assigned_by_slurm:
        # These GPUs are this process's alone. On a cluster, JAX would look for GPU 1 in the host's
        # second process, although that process counts its own GPUs from 0.
        return list(range(visible_count))
    return None


@contextmanager
def detect_lost_process() -> Iterator[None]:
    """Give a clear error if a `with` block fails because another process has stopped.

    Raises:
        LostProcessError: Sending to another process, or receiving from one, failed.
    """
    try:
        yield
    except (JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not _COMMUNICATION_ERROR.search(str(error)):
            raise
        raise LostProcessError(
            "Another process has stopped. If it gave no error of its own, run the same command"
            " with the same --workdir to continue, on any number of devices."
        ) from error


def is_leader() -> bool:
    """Say whether this process is the leader, which writes the run's files."""
    return jax.process_index() == 0


def is_true_in_any_process(flag: bool) -> bool:
    """Find out whether a condition holds in any process. Every process must call this.

    Args:
        flag: Whether it holds in this process.

    Returns:
        True in every process if at least one of them gave True.
    """
    if jax.process_count() == 1:
        return flag
    all_flags = multihost_utils.process_allgather(np.int32(flag))
    return bool(all_flags.any())


def broadcast(value: Any) -> Any:
    """Send a value from the leader to every process. Every process must call this.

    Args:
        value: Anything that can be written as JSON. Only the leader's value is used.

    Returns:
        The leader's value.
    """
    if jax.process_count() == 1:
        return value
    encoded = json.dumps(value).encode()
    return json.loads(broadcast_bytes(encoded))


def broadcast_bytes(content: bytes) -> bytes:
    """Send bytes from the leader to every process. Every process must call this.

    Args:
        content: The bytes to send. Only the leader's are used.

    Returns:
        The leader's bytes.
    """
    # Every process must give JAX an array of the same shape, so the length is sent first.
    length = int(multihost_utils.broadcast_one_to_all(np.int32(len(content))))
    if length == 0:
        return b""
    array = np.frombuffer(content, np.uint8) if is_leader() else np.zeros(length, np.uint8)
    received = multihost_utils.broadcast_one_to_all(array)
    return received.astype(np.uint8).tobytes()
