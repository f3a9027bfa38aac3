"""What fitting returns: preprocessing, module and class names as one object."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from digits_jax.data.duplicates import Hashes
from digits_jax.data.layout import FileLayout
from digits_jax.data.signatures import Signatures
from digits_jax.evaluation.calibration import Calibration
from digits_jax.evaluation.eval_step import eval_step
from digits_jax.models.classifier import Classifier, ModelSpec
from digits_jax.pictures.pixels import Pixels
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.placement import AXIS, evaluation_mesh, replicate, shard
from digits_jax.runtime.threads import in_threads


@dataclass(eq=False, repr=False)
class TrainedModel:
    spec: ModelSpec
    module: Classifier
    seen: Signatures | None = None  # Of the images that it was trained on.
    style: ImageStyle | None = None  # Of those images.
    calibration: Calibration | None = None  # None if there was no validation split.
    layout: FileLayout = field(default_factory=FileLayout)  # How the training data was stored.
    seen_hashes: Hashes | None = None  # What formats 2 and 3 saved in place of `seen`.

    def __post_init__(self) -> None:
        # In training mode, calling the module would change BatchNorm's statistics.
        self.module.eval()

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.spec.class_names

    @property
    def mesh(self) -> Mesh:
        return evaluation_mesh(jax.devices())

    def log_probabilities(
        self, pixels: Pixels, tell: Callable[[int], None] = lambda _: None, *, shifted: bool = True
    ) -> NDArray[np.float32]:
        """`tell` hears how many images are done. `shifted` is whether `test_shift` applies."""
        blocks, done = [np.zeros((0, len(self.class_names)), np.float32)], 0
        for block in self.map_batches(eval_step, pixels, shifted and self.module.test_shift > 0):
            blocks.append(block)
            tell(done := done + len(block))
        scores = np.concatenate(blocks)
        return self.calibration(scores) if self.calibration else scores

    def map_batches(
        self, step: Any, pixels: Pixels, *options: Any
    ) -> Iterator[NDArray[np.float32]]:
        """The rows of a jitted `step(graph, *options, variables, images)`, a batch at a time.

        Batches have one size, which is a power of 8 for a few images, so few sizes ever compile.
        """
        mesh, (graph, variables) = self.mesh, nnx.split(self.module)
        size = getattr(self.module.body, "eval_batch_size", 256)
        size = min([size, *(n for n in (8, 64, 512) if n * mesh.size >= len(pixels))]) * mesh.size
        arguments, starts = (graph, *options), range(0, len(pixels), size)
        if mesh.size > 1:
            step, arguments = _on_each_device, (step, arguments, mesh)
        arguments = (*arguments, replicate(variables, mesh))

        def batch(start: int) -> jax.Array:
            rows = pixels[start : start + size]
            return shard(
                rows if len(rows) == size else np.resize(rows, (size, *rows.shape[1:])), mesh
            )

        def result(start: int) -> NDArray[np.float32]:
            return np.asarray(step(*arguments, batch(start)))[: len(pixels) - start]

        if mesh.size > 1 or len(starts) < 2:  # Devices must meet their batches in one order.
            return map(result, starts)
        step.lower(*arguments, batch(0)).compile()  # Or every thread would.
        # Each fills the others' serial gaps.
        return in_threads(result, starts, getattr(self.module.body, "eval_threads", 3))


@partial(jax.jit, static_argnames=("step", "options", "mesh"))
def _on_each_device(
    step: Any, options: tuple[Any, ...], mesh: Mesh, variables: nnx.State, images: jax.Array
) -> jax.Array:
    """Each device has the whole model, or all of a KNN's examples, and its own rows."""
    rows, whole = PartitionSpec(AXIS), PartitionSpec()
    shared = jax.shard_map(
        partial(step, *options), mesh=mesh, in_specs=(whole, rows), out_specs=rows, check_vma=False
    )
    return jax.lax.with_sharding_constraint(shared(variables, images), NamedSharding(mesh, whole))
