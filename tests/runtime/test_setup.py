"""What `configure` does to JAX's cache of compiled programs."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from digits_jax import configure
from digits_jax.runtime import setup as runtime
from tests.processes import ROOT

FOLDER, LIMIT, SECONDS = NAMES = (
    "jax_compilation_cache_dir",
    "jax_compilation_cache_max_size",
    "jax_persistent_cache_min_compile_time_secs",
)


def settings():
    return tuple(jax.config.values[name] for name in NAMES)


@pytest.fixture(autouse=True)
def _as_jax_starts(monkeypatch):
    before = settings()
    for name, default in zip(NAMES, (None, -1, 1.0), strict=True):
        monkeypatch.delenv(name.upper(), raising=False)
        jax.config.update(name, default)
    yield
    for name, value in zip(NAMES, before, strict=True):
        jax.config.update(name, value)


def test_our_own_cache_is_limited_however_often_it_is_configured():
    for _ in range(2):
        configure()
        assert settings() == (str(runtime.CACHE_HOME / "compiled"), 2**30, 0)


@pytest.mark.parametrize(("limit", "seconds"), [(-1, 1), (5 * 2**30, 3)])
def test_a_users_cache_is_left_alone(limit, seconds):
    for name, value in zip(NAMES, ("theirs", limit, seconds), strict=True):
        jax.config.update(name, value)
    configure()
    assert settings() == ("theirs", limit, seconds)


def test_a_users_settings_hold_in_our_folder():
    jax.config.update(LIMIT, 1000)
    configure()
    assert settings()[1:] == (1000, 0)
    jax.config.update(SECONDS, 1)
    configure()
    assert settings()[1:] == (1000, 1)


def test_asking_for_jaxs_defaults_counts_as_a_setting(monkeypatch):
    monkeypatch.setenv(LIMIT.upper(), "-1")
    monkeypatch.setenv(SECONDS.upper(), "1")
    configure()
    assert settings() == (str(runtime.CACHE_HOME / "compiled-unlimited"), -1, 1)


@pytest.mark.slow
def test_a_cache_that_plain_jax_wrote_to_takes_new_programs():
    environment = {FOLDER.upper(): "theirs", SECONDS.upper(): "0", "PYTHONPATH": str(ROOT)}
    entries = []
    for code in (
        "import jax; jax.jit(lambda x: x + 1)(1)",
        "import jax, digits_jax; digits_jax.configure(); jax.jit(lambda x: x * 2)(1)",
    ):
        subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)
        entries.append(set(Path("theirs").glob("*-cache")))
    assert set() < entries[0] < entries[1]
