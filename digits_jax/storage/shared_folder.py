"""One run folder for several processes, which may be on machines that share no disk."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax
from ml_collections import ConfigDict

from digits_jax.runtime import distributed
from digits_jax.storage.file_names import RUN_FILES
from digits_jax.storage.run_folder import check_same_config, claim
from digits_jax.storage.saved_run import read_fields


@contextmanager
def claim_together(path: str | Path | None, config: ConfigDict) -> Iterator[tuple[Path, Path]]:
    """Hold a run's folder, as `claim` does, for one process or several.

    The first process works in the real folder. Each of the others works in a temporary copy, so
    all take the same steps and only one writes the run.

    Args:
        path: The folder. If it is None, a new one is made under `runs`.
        config: The run's config, which must be the same in every process.

    Yields:
        The folder that this process works in, and the real one.
    """
    with ExitStack() as stack:
        if distributed.is_leader():
            folder = stack.enter_context(claim(path, config))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        real_folder = Path(distributed.broadcast(str(folder)))
        if jax.process_count() > 1:
            _copy_from_first_process(folder)
            check_same_config(real_folder, read_fields(folder), config)
        yield folder, real_folder


def _copy_from_first_process(folder: Path) -> None:
    """Send the run's files to the other processes. Every process must call this."""
    present = [name for name in RUN_FILES if (folder / name).exists()]
    for name in distributed.broadcast(present):
        if distributed.is_leader():
            distributed.broadcast_bytes((folder / name).read_bytes())
        else:
            (folder / name).write_bytes(distributed.broadcast_bytes(b""))
