"""Several processes, on `jax.distributed`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.errors import JaxRuntimeError
from jax.experimental import multihost_utils

from digits_jax.errors import ConfigError, LostProcessError

HEARTBEAT = 15  # Seconds of silence after which a process counts as lost.


def connect(
    coordinator: str | None = None, processes: int | None = None, process_id: int | None = None
) -> None:
    """Join the other processes, before any JAX work. JAX finds what is left out, on a cluster.

    `coordinator` is the first process's HOST:PORT. If that is loopback, it listens nowhere else.
    """
    address = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS", "")
    if address and not re.fullmatch(r".+:\d{1,5}", address):
        raise ConfigError(f"The coordinator must be HOST:PORT, not {address}.")
    local = re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\]):\d+", address)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    # Only the first process fills it, and on JAX 0.12 a cached program never meets a fresh one.
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            heartbeat_timeout_seconds=HEARTBEAT,
            coordinator_bind_address=address if local else None,
        )
    except (ValueError, RuntimeError) as error:
        raise ConfigError(
            f"Can't join the other processes: {error} Off a cluster, give --coordinator,"
            " --processes and --process-id."
        ) from error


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
