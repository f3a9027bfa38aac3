"""Keeping a run's log and state so that it continues, bit for bit, after any kind of stop."""

import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax
from safetensors import SafetensorError, safe_open

from digits_jax.errors import RunFolderError
from digits_jax.runtime import distributed, interrupts
from digits_jax.runtime.clock import Clock
from digits_jax.storage import run_folder
from digits_jax.storage.files import save_arrays, writing
from digits_jax.storage.run_folder import CHECKPOINT, METRICS
from digits_jax.training.callbacks import Checkpoint
from digits_jax.training.train_step import StepMetrics

logger = logging.getLogger(__name__)


class Checkpoints(ExitStack):
    """From `resume` until its block ends, a signal waits for the next `keep`."""

    def __init__(
        self, folder: Path, origin: Mapping[str, Any], clock: Clock, interval: float
    ) -> None:
        """The log is cut back to the checkpoint, whose `origin` must be the same."""
        super().__init__()
        self.path, self.origin = folder / CHECKPOINT, origin
        self.clock, self.interval = clock, interval
        self.due, log, length = time.monotonic() + interval, folder / METRICS, 0
        if self.path.exists():
            with self._opened() as file:
                about = json.loads(file.metadata()["digits_jax"])
                if not log.exists() or log.stat().st_size < (length := about["log_bytes"]):
                    raise ValueError(f"{METRICS} has lost rows")
            run_folder.require_same(folder, _as_of_today(about["origin"], origin), origin)
            clock.add(about["seconds"])
        with writing(folder), log.open("ab") as file:
            file.truncate(length)

    def resume(self, start: Checkpoint) -> Checkpoint:
        self.enter_context(interrupts.deferred())
        leaves, tree = jax.tree.flatten(start.state)
        # A new checkpoint is whole before the old one goes.
        needed = sum(leaf.nbytes for leaf in leaves) * (1 if self.path.exists() else 2)
        if (free := shutil.disk_usage(self.path.parent).free) < needed:
            raise RunFolderError(
                f"The disk of {self.path.parent} has {free / 1e6:,.1f} MB free, and this run's"
                f" checkpoints need {needed / 1e6:,.1f}. Free some, or choose another --workdir."
            )
        if not self.path.exists():
            return start
        with self._opened() as file:
            state = [_like(leaf, file.get_tensor(str(n))) for n, leaf in enumerate(leaves)]
            history = StepMetrics(*map(file.get_tensor, StepMetrics._fields))
        logger.info("Continuing from step %s.", f"{len(history.loss):,}")
        return Checkpoint(jax.tree.unflatten(tree, state), history)

    def keep(self, snapshot: Callable[[], Checkpoint]) -> None:
        stop = distributed.anyone(interrupts.pending())
        if (stop or time.monotonic() >= self.due) and distributed.leads():
            self._save(snapshot())
            self.due = time.monotonic() + self.interval
        if stop:
            raise KeyboardInterrupt

    def _save(self, snapshot: Checkpoint) -> None:
        with writing(self.path.parent), self.path.with_name(METRICS).open("ab") as log:
            os.fsync(log.fileno())
            about = {
                "origin": self.origin,
                "log_bytes": log.tell(),
                "seconds": self.clock.seconds(),
            }
        state = {str(n): _plain(leaf) for n, leaf in enumerate(jax.tree.leaves(snapshot.state))}
        save_arrays(self.path, state | snapshot.history._asdict(), about)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with safe_open(self.path, "numpy") as file:
                yield file
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise RunFolderError(
                f"Can't continue from {self.path}: {error}. Delete it to start the run again."
            ) from error


def _as_of_today(saved: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint from before format 4 has no hash of imported code. And more copies may now be
    found in its held-out splits, which have no effect on its weights.
    """
    if run_folder.NETWORK_CODE in saved:
        return dict(saved)
    exempt = (run_folder.NETWORK_CODE, "the validation split", "the test split")
    return {**saved, **{name: now[name] for name in exempt if name in now}}


def _plain(leaf: jax.Array) -> jax.Array:
    is_key = jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(leaf) if is_key else leaf


def _like(leaf: jax.Array, saved: Any) -> Any:
    if saved.shape != (plain := _plain(leaf)).shape:
        raise ValueError(f"it has an array of shape {saved.shape} for one of {plain.shape}")
    return saved.copy() if plain is leaf else jax.random.wrap_key_data(saved)
