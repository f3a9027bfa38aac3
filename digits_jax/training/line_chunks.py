"""Bringing a reader's training data to the devices, a chunk at a time (see chunks.py).

The steps of one chunk may have different widths. So a chunk has an array for each padded width,
with room for a fixed number of batches, and carries only the lines that its own steps need.
"""

import math
from collections.abc import Iterator

import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict
from numpy.typing import NDArray

from digits_jax.data.dataset import Split
from digits_jax.pictures.text_lines import measure_widths, pad_lines
from digits_jax.runtime import aligned
from digits_jax.runtime.placement import replicate
from digits_jax.training.chunks import Chunk
from digits_jax.training.length import TrainingLength
from digits_jax.training.line_batches import choose_padded_widths, make_line_batches

# Each call to the devices asks the system for its working memory again, which can take half as long
# as a step. So a chunk should have many steps, and only its number of pixel values is limited.
_MAX_VALUES = 2**26

Batch = tuple[NDArray[np.int32], int]  # The positions of its lines in the split, and its width.


def make_line_chunks(
    config: ConfigDict, split: Split, mesh: Mesh, first_step: int
) -> Iterator[Chunk]:
    """Divide the rest of a reader's run into chunks, none of which crosses the end of an epoch.

    Args:
        config: The whole config.
        split: The training split, with each label as a row of codes.
        mesh: The devices.
        first_step: The number of steps that are already done.

    Yields:
        Each chunk, in order.
    """
    length = TrainingLength.of(config, len(split))
    padded_widths = choose_padded_widths(measure_widths(split.images), length)
    height, _, channels = split.image_shape
    values_per_step = length.batch_size * height * padded_widths.mean() * channels
    chunk_size = min(config.train.steps_per_dispatch, math.ceil(_MAX_VALUES / values_per_step))

    # Each width has room for its usual share of a chunk's batches, and for one more.
    room = {}
    for width in np.unique(padded_widths).tolist():
        share = np.mean(padded_widths == width)
        room[width] = min(chunk_size, math.ceil(share * chunk_size) + 1)

    batches = make_line_batches(
        config.train.sampling, config.seed, padded_widths, length, first_step
    )
    taken: list[Batch] = []
    for step, (rows, width) in enumerate(batches, start=first_step):
        if sum(taken_width == width for _, taken_width in taken) == room[width]:
            yield _build_chunk(split, taken, room, chunk_size, mesh)
            taken = []
        taken.append((rows, width))
        if len(taken) == chunk_size or length.count_left_in_epoch(step) == 1:
            yield _build_chunk(split, taken, room, chunk_size, mesh)
            taken = []


def _build_chunk(
    split: Split, batches: list[Batch], room: dict[int, int], chunk_size: int, mesh: Mesh
) -> Chunk:
    """Pad some batches, and put each in the array of its width. Spare room is never read."""
    batch_size = len(batches[0][0])
    height, _, channels = split.image_shape
    images = []
    labels = np.zeros((sum(room.values()) * batch_size, split.labels.shape[1]), np.int32)
    batch_indices = np.zeros((chunk_size, batch_size), np.int32)

    first_position = 0  # Where this width's images start, among those of all the widths.
    for width, num_batches in room.items():
        array = aligned.empty((num_batches * batch_size, height, width, channels), np.int16)
        steps = [step for step, (_, own_width) in enumerate(batches) if own_width == width]
        for place, step in enumerate(steps):
            rows, _ = batches[step]
            start = place * batch_size
            array[start : start + batch_size] = pad_lines(split.images[rows], width)
            batch_indices[step] = first_position + start + np.arange(batch_size)
            labels[batch_indices[step]] = split.labels[rows]
        images.append(array)
        first_position += len(array)
    on_devices = replicate((tuple(images), labels, batch_indices), mesh)
    return Chunk._make((*on_devices, len(batches)))
