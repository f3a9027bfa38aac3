import pytest

from benchmarks.session import Session
from digits_jax.runtime.progress import no_progress


@pytest.fixture(scope="package")
def _one_session(tmp_path_factory):
    target = tmp_path_factory.mktemp("out") / "peers.json"
    return Session(
        "peers", target, tmp_path_factory.mktemp("work"), no_progress, quick=True, seeds=None
    )


@pytest.fixture
def session(_one_session):
    _one_session.record |= {"rows": [], "notes": []}
    return _one_session
