"""Bringing a split to the devices, a chunk of steps at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from jax.sharding import Mesh
from ml_collections import ConfigDict

from digits_jax.data.dataset import Split
from digits_jax.runtime.placement import replicate
from digits_jax.training.batches import batch_rows
from digits_jax.training.settings import TrainingLength


class Chunk(NamedTuple):
    images: Array
    labels: Array
    rows: Array  # Of those two, for each step. Past `steps`, they are padding.
    steps: int


def feed(config: ConfigDict, split: Split, mesh: Mesh, step: int) -> Iterator[Chunk]:
    """From `step` on. No chunk crosses the end of an epoch.

    A split that takes over a quarter of an accelerator's memory stays on the host, and each chunk
    carries its own images.
    """
    length = TrainingLength.of(config, len(split))
    capacity = min(config.train.steps_per_dispatch, length.steps_per_epoch)
    stays = split.images.nbytes <= _memory(mesh) / 4
    resident = replicate((split.images, split.labels), mesh) if stays else None
    while step < length.steps:
        left_in_epoch = length.steps_per_epoch - step % length.steps_per_epoch
        steps = range(step, step + min(capacity, left_in_epoch, length.steps - step))
        step = steps.stop
        rows = batch_rows(config.train.sampling, config.seed, len(split), length.batch_size, steps)
        rows = np.pad(rows, ((0, capacity - len(steps)), (0, 0)))
        if not (arrays := resident):
            own = split[rows.ravel()]
            rows = np.arange(rows.size, dtype=np.int32).reshape(rows.shape)
            arrays = replicate((own.images, own.labels), mesh)
        yield Chunk(arrays[0], arrays[1], replicate(rows, mesh), len(steps))


def _memory(mesh: Mesh) -> Any:
    return (mesh.local_devices[0].memory_stats() or {}).get("bytes_limit", np.inf)
