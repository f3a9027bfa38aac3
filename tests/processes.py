"""The command line in processes of its own."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from safetensors.numpy import load_file

ROOT = Path(__file__).parents[1]


def start(*words, devices=None, module="digits_jax.main"):
    simulated = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} if devices else {}
    return subprocess.Popen(
        [sys.executable, "-m", module, *words],
        env=os.environ | {"PYTHONPATH": str(ROOT), **simulated},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def start_two(*words, **options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        place = f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--processes=2"
    return [start(*words, *place, f"--process-id={n}", devices=1, **options) for n in (0, 1)]


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=150)
    finally:
        process.kill()
    assert status is None or process.returncode == status, output[-3000:]
    return output


def wait_for(path, process):
    deadline = time.monotonic() + 90
    while not Path(path).exists():
        if time.monotonic() > deadline:
            process.kill()
        assert process.poll() is None, finish(process, None)[-3000:]
        time.sleep(0.002)


def flags(recipe, fields):
    return [f"--config={recipe}", *(f"--config.{name}={value}" for name, value in fields.items())]


def log(folder):
    """Without the times."""
    lines = Path(folder, "metrics.jsonl").read_text().splitlines()
    return [{k: v for k, v in json.loads(line).items() if k != "seconds"} for line in lines]


def model_bytes(folder):
    return {k: v.tobytes() for k, v in load_file(Path(folder, "model.safetensors")).items()}
