"""One run folder for several processes, which need share no disk."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax
from ml_collections import ConfigDict

from digits_jax.runtime import distributed
from digits_jax.storage.run_folder import FILES, claim, require_same_config


@contextmanager
def claim_together(path: str | Path | None, config: ConfigDict) -> Iterator[tuple[Path, Path]]:
    """The folder to work in, and the run's own. For all but the first process, the former is a
    temporary copy, so each takes the same steps and only one writes the run.
    """
    with ExitStack() as stack:
        if leads := distributed.leads():
            folder = stack.enter_context(claim(path, config))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        real = Path(distributed.from_leader(str(folder)))
        if jax.process_count() > 1:
            for name in distributed.from_leader([n for n in FILES if (folder / n).exists()]):
                content = distributed.bytes_from_leader(
                    (folder / name).read_bytes() if leads else b""
                )
                if not leads:
                    (folder / name).write_bytes(content)
            require_same_config(folder, real, config)
        yield folder, real
