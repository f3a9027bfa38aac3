"""Which GPUs a process asks JAX for. JAX is a mock here, so nothing connects."""

import inspect
import os

import jax
import pytest

from digits_jax import connect
from digits_jax.errors import ConfigError
from digits_jax.main import main

LOOPBACK = "127.0.0.1:1234"
REMOTE = "first.invalid:1234"


@pytest.fixture(autouse=True)
def requested_ids(monkeypatch):
    """Replace `jax.distributed.initialize`, and list the `local_device_ids` of each call."""
    calls = []
    signature = inspect.signature(jax.distributed.initialize)

    def initialize(*arguments, **options):
        calls.append(signature.bind(*arguments, **options).arguments.get("local_device_ids"))

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(jax.config, "update", lambda name, value: None)
    for name in list(os.environ):
        if name.endswith("_VISIBLE_DEVICES") or name.startswith(("SLURM", "JAX_LOCAL", "JAX_COOR")):
            monkeypatch.delenv(name)
    return calls


@pytest.mark.parametrize("address", [LOOPBACK, "localhost:1234", "[::1]:1234"])
def test_processes_on_one_host_take_a_gpu_each(requested_ids, address):
    for number in range(3):
        connect(address, 3, number)
    assert requested_ids == [[0], [1], [2]]


@pytest.mark.parametrize(
    ("arguments", "environment", "expected"),
    [
        ((LOOPBACK, 1, 0), {}, None),
        ((REMOTE, 2, 1), {}, None),
        ((None, 2, 1), {"JAX_COORDINATOR_ADDRESS": LOOPBACK}, [1]),
        ((LOOPBACK, 2, 1), {"JAX_LOCAL_DEVICE_IDS": "2,3"}, None),
        ((LOOPBACK, 2, 1), {"CUDA_VISIBLE_DEVICES": "5"}, [0]),
        ((LOOPBACK, 2, 1), {"ROCR_VISIBLE_DEVICES": "5"}, [0]),
        ((LOOPBACK, 2, 1), {"CUDA_VISIBLE_DEVICES": "2,3"}, None),
        ((LOOPBACK, 2, 1), {"CUDA_VISIBLE_DEVICES": ""}, None),
        ((), {"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),
        ((), {"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": "1"}, [0]),
        ((), {"SLURM_GPUS_PER_TASK": "2", "CUDA_VISIBLE_DEVICES": "2,3"}, [0, 1]),
        ((LOOPBACK, 2, 1, [2, 3]), {"JAX_LOCAL_DEVICE_IDS": "0"}, [2, 3]),
    ],
)
def test_what_the_user_or_the_cluster_chose_holds(
    requested_ids, monkeypatch, arguments, environment, expected
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    connect(*arguments)
    assert requested_ids == [expected]


@pytest.mark.parametrize("ids", [[], [0, -1]])
def test_impossible_ids_are_refused(requested_ids, ids):
    with pytest.raises(ConfigError, match="from 0 up"):
        connect(LOOPBACK, 2, 0, ids)
    assert requested_ids == []


def test_the_command_passes_the_ids_on(requested_ids, capsys):
    # The recipe doesn't exist, so the command ends just after it has connected.
    command = ["train", "--config=absent", "--distributed"]
    assert main(command) == main([*command, "--local-device-ids=2,3"]) == 1
    assert requested_ids == [None, [2, 3]]
    with pytest.raises(SystemExit):
        main([*command, "--local-device-ids=all"])
    assert "as in 0,1" in capsys.readouterr().err
