"""Saving a run's state as it trains, so that it continues bit for bit after any kind of stop."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax

from digits_jax.errors import RunFolderError
from digits_jax.runtime import distributed, interrupts
from digits_jax.runtime.clock import Clock
from digits_jax.storage import migrations
from digits_jax.storage.file_names import CHECKPOINT, FORMAT_VERSION, METRICS
from digits_jax.storage.files import (
    DAMAGED_FILE_ERRORS,
    explain_write_errors,
    read_arrays,
    save_arrays,
)
from digits_jax.storage.same_run import check_as_recorded
from digits_jax.training.state import Checkpoint

logger = logging.getLogger(__name__)


class Checkpointer(ExitStack):
    """Saves and restores the checkpoint of one run. Use it in a `with` block.

    Making one cuts the run's log back to where its checkpoint was saved, since the steps after
    that will be taken again. From `resume` until the block ends, Ctrl-C and SIGTERM wait for the
    next call of `save_if_due`.

    Args:
        folder: The run's folder.
        origin: The fingerprints of the run's data and code. A checkpoint must have the same ones.
        clock: The run's clock, which is given the time spent before the run was interrupted.
        interval: The seconds between two checkpoints.

    Raises:
        RunFolderError: The folder's checkpoint is damaged, or is of other data or code.
    """

    def __init__(
        self, folder: Path, origin: Mapping[str, Any], clock: Clock, interval: float
    ) -> None:
        super().__init__()
        self.folder = folder
        self.path = folder / CHECKPOINT
        self.origin = origin
        self.clock = clock
        self.interval = interval
        self.next_save = time.monotonic() + interval
        self.saved_arrays: dict[str, Any] | None = None

        log_bytes = self._read_checkpoint() if self.path.exists() else 0
        with explain_write_errors(folder), (folder / METRICS).open("ab") as log:
            log.truncate(log_bytes)

    def resume(self, start: Checkpoint) -> Checkpoint:
        """Find the point that training continues from.

        Args:
            start: The run before its first step.

        Returns:
            The saved checkpoint, or `start` if there is none.

        Raises:
            RunFolderError: The checkpoint doesn't fit this run, or the disk has no room for one.
        """
        self.enter_context(interrupts.defer())
        self._check_free_space(start)
        if self.saved_arrays is None:
            return start
        with self._explaining_damage():
            names = list(_name_arrays(start))
            arrays = migrations.upgrade_checkpoint_arrays(self.saved_arrays, names, self.folder)
            checkpoint = _restore(start, arrays)
        self.saved_arrays = None
        logger.info("Continuing from step %s.", f"{len(checkpoint.history.loss):,}")
        return checkpoint

    def save_if_due(self, make_checkpoint: Callable[[], Checkpoint]) -> None:
        """Save a checkpoint if the interval has passed, or if the user has asked to stop.

        Args:
            make_checkpoint: A function that gives the run's present state.

        Raises:
            KeyboardInterrupt: The user asked any of the run's processes to stop.
        """
        must_stop = distributed.is_true_in_any_process(interrupts.is_pending())
        # If there are several processes, only the first (the leader) writes.
        if (must_stop or time.monotonic() >= self.next_save) and distributed.is_leader():
            self._save(make_checkpoint())
            self.next_save = time.monotonic() + self.interval
        if must_stop:
            raise KeyboardInterrupt

    def _read_checkpoint(self) -> int:
        """Read and check the folder's checkpoint. Return the size that the log then had."""
        log = self.folder / METRICS
        with self._explaining_damage():
            self.saved_arrays, metadata = read_arrays(self.path)
            metadata = migrations.upgrade_checkpoint_metadata(metadata)
            if not log.exists() or log.stat().st_size < metadata["log_bytes"]:
                raise ValueError(f"{METRICS} has lost rows")
        check_as_recorded(self.folder, metadata["origin"], self.origin)
        self.clock.add(metadata["seconds"])
        return metadata["log_bytes"]

    def _save(self, checkpoint: Checkpoint) -> None:
        """Write a checkpoint, once the log is safely on the disk."""
        with explain_write_errors(self.folder), (self.folder / METRICS).open("ab") as log:
            os.fsync(log.fileno())
            log_bytes = log.tell()
        metadata = {
            "format_version": FORMAT_VERSION,
            "origin": self.origin,
            "log_bytes": log_bytes,
            "seconds": self.clock.seconds(),
        }
        arrays = {name: _as_numbers(array) for name, array in _name_arrays(checkpoint).items()}
        save_arrays(self.path, arrays, metadata)

    def _check_free_space(self, start: Checkpoint) -> None:
        """Check that two checkpoints fit, since a new one is written before the old one goes."""
        size = sum(array.nbytes for array in jax.tree.leaves(start.state))
        needed = size if self.path.exists() else 2 * size
        free = shutil.disk_usage(self.folder).free
        if free < needed:
            raise RunFolderError(
                f"The disk of {self.folder} has {free / 1e6:,.1f} MB free, and this run's"
                f" checkpoints need {needed / 1e6:,.1f}. Free some, or choose another --workdir."
            )

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        """Turn any error from reading the checkpoint into one that says what to do."""
        try:
            yield
        except DAMAGED_FILE_ERRORS as error:
            raise RunFolderError(
                f"Can't continue from {self.path}: {error}. Delete it to start the run again."
            ) from error


def _name_arrays(checkpoint: Checkpoint) -> dict[str, Any]:
    """Give a checkpoint's arrays by path, such as `state.params.body.output.kernel`."""
    named = {}
    for path, array in jax.tree.leaves_with_path(checkpoint):
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        # Flax wraps each array in a variable, whose attribute is no part of the model's own path.
        named[name.removesuffix(".value")] = array
    return named


def _restore(start: Checkpoint, saved: Mapping[str, Any]) -> Checkpoint:
    """Replace each array of `start` with the saved one that has its path."""
    expected = _name_arrays(start)
    unmatched = sorted(expected.keys() ^ saved.keys())
    if unmatched:
        raise ValueError(f"it and this run differ in the array {unmatched[0]}")
    restored = []
    for name, template in expected.items():
        shape = _as_numbers(template).shape
        # Only the state has a fixed shape. The history of losses grows at each step.
        if name.startswith("state.") and saved[name].shape != shape:
            raise ValueError(f"{name} has shape {saved[name].shape}, not {shape}")
        restored.append(
            jax.random.wrap_key_data(saved[name]) if _is_key(template) else saved[name].copy()
        )
    return jax.tree.unflatten(jax.tree.structure(start), restored)


def _is_key(array: Any) -> bool:
    """Tell whether an array holds JAX's random keys, which have a type of their own."""
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def _as_numbers(array: Any) -> Any:
    """Give an array as plain numbers, even if it holds random keys."""
    return jax.random.key_data(array) if _is_key(array) else array
