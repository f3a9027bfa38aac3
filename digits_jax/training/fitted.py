"""What fitting returns: preprocessing, module and class names as one object."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from flax import nnx
from jax import Array
from numpy.typing import NDArray

from digits_jax.data.dataset import Hashes
from digits_jax.data.form import Form
from digits_jax.data.pixels import Pixels
from digits_jax.evaluation.calibration import Calibration
from digits_jax.models.classifier import Blueprint, Classifier
from digits_jax.threads import in_threads
from digits_jax.training.placement import replicate
from digits_jax.training.steps import eval_step

Batch = tuple[Array, int]  # Images on the device, and how many of them aren't padding.


@dataclass(eq=False, repr=False)
class Fitted:
    blueprint: Blueprint
    module: Classifier
    seen: Hashes | None = None  # Of the images that it was trained on.
    form: Form | None = None  # Of those images.
    calibration: Calibration | None = None  # None if there was no validation split.

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.blueprint.class_names

    def batches(self, pixels: Pixels) -> Iterator[Batch]:
        """Batches of one size, which is a power of 8 for a few images: few sizes ever compile."""
        size = getattr(self.module.body, "eval_batch_size", 256)
        size = min([size, *(power for power in (8, 64, 512) if power >= len(pixels))])
        for start in range(0, len(pixels), size):
            batch = pixels[start : start + size]
            full = batch if len(batch) == size else np.resize(batch, (size, *batch.shape[1:]))
            yield replicate(full), len(batch)

    def log_probabilities(
        self, batches: Iterable[Batch], tell: Callable[[int], None] = lambda _: None
    ) -> NDArray[np.float32]:
        """`tell` hears how many images are done."""
        graph, variables = nnx.split(self.module)
        blocks, done = [], 0
        for block in map_batches(eval_step, (graph, replicate(variables)), batches):
            blocks.append(block)
            tell(done := done + len(block))
        scores = np.concatenate(blocks)
        return self.calibration(scores) if self.calibration else scores


def map_batches(
    step: Any, arguments: tuple[Any, ...], batches: Iterable[Batch]
) -> Iterator[NDArray[np.float32]]:
    """The rows of a jitted `step(*arguments, images)` for each batch, without the padding's.

    Three batches run at once: each fills the others' serial gaps.
    """

    def rows(batch: Batch) -> NDArray[np.float32]:
        images, count = batch
        return np.asarray(step(*arguments, images))[:count]

    first = list(islice(batches := iter(batches), 2))
    if len(first) > 1:
        step.lower(*arguments, first[0][0]).compile()  # Or both threads would.
    return in_threads(rows, chain(first, batches), 3)
