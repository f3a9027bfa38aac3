"""The benchmark session that these tests share."""

import pytest

from benchmarks.harness.session import Session
from digits_jax.runtime.progress import no_progress


@pytest.fixture(scope="package")
def _one_session(tmp_path_factory):
    """Start only one session, since each begins by measuring the machine's peak FLOP/s."""
    record_file = tmp_path_factory.mktemp("out") / "peers.json"
    scratch = tmp_path_factory.mktemp("scratch")
    return Session("peers", record_file, scratch, no_progress, quick=True, seeds=None)


@pytest.fixture
def session(_one_session):
    """A quick session of the `peers` suite, with no rows or notes yet."""
    _one_session.record |= {"rows": [], "notes": []}
    return _one_session
