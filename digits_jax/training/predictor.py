"""What fitting returns: preprocessing, module and class names as one object."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from flax import nnx
from jax import Array
from numpy.typing import ArrayLike, NDArray

from digits_jax.data.dataset import Hashes
from digits_jax.data.labels import is_number
from digits_jax.data.pixels import Pixels, settle_scale
from digits_jax.errors import DataError
from digits_jax.models.classifier import Blueprint, Classifier
from digits_jax.threads import in_threads
from digits_jax.training.placement import replicate
from digits_jax.training.steps import eval_step

Batch = tuple[Array, int]  # Images on the device, and how many of them aren't padding.


class Predictor:
    def __init__(self, blueprint: Blueprint, module: Classifier) -> None:
        self.blueprint, self.module = blueprint, module
        self.seen: Hashes | None = None  # Of the images that it was trained on.

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.blueprint.class_names

    def predict(self, images: ArrayLike) -> NDArray[np.int64 | np.str_]:
        """Each image's label: a whole number if all the training data's were, and else text."""
        kind = np.int64 if all(map(is_number, self.class_names)) else np.str_
        return np.array(self.class_names, kind)[self.predict_proba(images).argmax(1)]

    def predict_proba(self, images: ArrayLike) -> NDArray[np.float32]:
        """Probabilities of shape (images, classes), in the order of `class_names`.

        `images` is one image or many, of the size trained on, flat or not, 0 to 255 or 0 to 1.
        If the run set `config.data.value_range`, they are in that range.
        """
        pixels = self._as_trained(np.asarray(images))
        if len(pixels) == 0:
            return np.zeros((0, len(self.class_names)), np.float32)
        return np.exp(self.log_probabilities(self.batches(pixels)))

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
        return np.concatenate(blocks)

    def _as_trained(self, images: NDArray[np.generic]) -> Pixels:
        shape = self.blueprint.image_shape
        forms = {shape, (int(np.prod(shape)),), *([shape[:2]] if shape[2] == 1 else [])}
        if images.shape not in forms and images.shape[1:] not in forms:
            raise DataError(
                f"This model reads images of shape {shape}, not an array {images.shape}."
            )
        images = images.reshape(-1, *shape)
        if not len(images):
            return images.astype(np.uint8)
        return settle_scale({"The array": images}, self.blueprint.value_range)[0]


def map_batches(
    step: Any, arguments: tuple[Any, ...], batches: Iterable[Batch]
) -> Iterator[NDArray[np.float32]]:
    """The rows of a jitted `step(*arguments, images)` for each batch, without the padding's.

    Two batches run at once: each fills the other's serial gaps.
    """

    def rows(batch: Batch) -> NDArray[np.float32]:
        images, count = batch
        return np.asarray(step(*arguments, images))[:count]

    first = list(islice(batches := iter(batches), 2))
    if len(first) > 1:
        step.lower(*arguments, first[0][0]).compile()  # Or both threads would.
    return in_threads(rows, chain(first, batches), 2)
