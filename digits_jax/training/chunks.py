"""Bringing the training data to the devices, a chunk at a time.

A chunk is a run of steps that the devices take without returning to Python in between.
`config.train.steps_per_dispatch` is the most steps that a chunk may have.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jax import Array
from jax.sharding import Mesh
from ml_collections import ConfigDict

from digits_jax.data.dataset import Split
from digits_jax.runtime.placement import replicate
from digits_jax.training.batches import batch_rows
from digits_jax.training.length import TrainingLength


class Chunk(NamedTuple):
    """The data for some steps, already on the devices.

    Attributes:
        images: The images that the steps draw their batches from. There is an array for each shape:
            one for a classifier, and one for each padded width for a reader.
        labels: The labels of all those images, one array after another.
        batch_indices: For each step, the positions of its batch in `labels`. It has the same length
            in every chunk, so that one compiled program serves them all.
        num_steps: How many of those steps are real. The rest are padding.
    """

    images: tuple[Array, ...]
    labels: Array
    batch_indices: Array
    num_steps: int


def make_chunks(config: ConfigDict, split: Split, mesh: Mesh, first_step: int) -> Iterator[Chunk]:
    """Divide the rest of a classifier's run into chunks, none of which crosses the end of an epoch.

    The split is copied to the devices once. But if it would take over a quarter of an
    accelerator's memory, it stays in main memory, and each chunk carries only its own images.

    Args:
        config: The whole config.
        split: The training split.
        mesh: The devices.
        first_step: The number of steps that are already done.

    Yields:
        Each chunk, in order.
    """
    length = TrainingLength.of(config, len(split))
    chunk_size = min(config.train.steps_per_dispatch, length.steps_per_epoch)
    fits_on_device = split.images.nbytes <= _device_memory(mesh) / 4
    if fits_on_device:
        images, labels = replicate((split.images, split.labels), mesh)

    step = first_step
    while step < length.steps:
        num_steps = min(chunk_size, length.count_left_in_epoch(step))
        steps = range(step, step + num_steps)
        batch_indices = batch_rows(
            config.train.sampling, config.seed, len(split), length.batch_size, steps
        )
        batch_indices = np.pad(batch_indices, ((0, chunk_size - num_steps), (0, 0)))
        if not fits_on_device:
            part = split[batch_indices.ravel()]
            images, labels = replicate((part.images, part.labels), mesh)
            batch_indices = np.arange(batch_indices.size, dtype=np.int32).reshape(
                batch_indices.shape
            )
        yield Chunk((images,), labels, replicate(batch_indices, mesh), num_steps)
        step += num_steps


def _device_memory(mesh: Mesh) -> float:
    """Give one device's memory in bytes. A CPU reports no limit."""
    statistics = mesh.local_devices[0].memory_stats() or {}
    return statistics.get("bytes_limit", np.inf)
