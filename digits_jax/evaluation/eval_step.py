"""One evaluation step, and running such a step over any number of images."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float
from numpy.typing import NDArray

from digits_jax.models.classifier import Classifier
from digits_jax.models.preprocess import StoredImages
from digits_jax.ops.backends import tracing
from digits_jax.runtime.placement import AXIS, replicate, shard
from digits_jax.runtime.precision import Jit32
from digits_jax.runtime.threads import map_in_threads

# Flax splits a module into its structure, the graph, and its arrays. Jitted functions take both.
Graph = nnx.GraphDef[Classifier]

# An architecture can choose others, with the attributes `eval_batch_size` and `eval_threads`.
_BATCH_SIZE = 256
_THREADS = 3
# Each batch size is compiled separately, so a few images are padded up to one of these sizes.
_SMALL_BATCH_SIZES = (8, 64, 512)


@partial(Jit32, static_argnames=("graph", "shifted"))
def eval_step(
    graph: Graph, shifted: bool, variables: nnx.State, images: StoredImages
) -> Float[Array, "batch classes"]:
    """Predict one batch, with dropout off and BatchNorm on its running statistics.

    Args:
        graph: The model's structure.
        shifted: Whether `config.preprocess.test_shift` applies.
        variables: The model's arrays.
        images: Pixels from 0 to 255.

    Returns:
        The log-probability of each class, for each image.
    """
    model = nnx.merge(graph, variables, copy=True)
    model.eval()
    with tracing(predicting=True):
        return jax.nn.log_softmax(model(images, shifted=shifted))


def map_batches(
    step: Any, module: Classifier, mesh: Mesh, rows: NDArray[Any], *options: Any
) -> Iterator[NDArray[np.float32]]:
    """Run a step such as `eval_step` on any number of images, a batch at a time.

    Args:
        step: A jitted function, which is called as `step(graph, *options, variables, batch)`.
        module: The model.
        mesh: The devices that share each batch.
        rows: The images, or their features.
        *options: The step's other arguments, which must be static.

    Returns:
        The step's result for each batch, in order and without the padding.
    """
    graph, variables = nnx.split(module)
    batch_size = _choose_batch_size(module, len(rows), mesh.size)
    starts = range(0, len(rows), batch_size)
    static_arguments = (graph, *options)
    if mesh.size > 1:
        static_arguments = (step, static_arguments, mesh)
        step = _on_each_device
    arguments = (*static_arguments, replicate(variables, mesh))

    def make_batch(start: int) -> jax.Array:
        batch = rows[start : start + batch_size]
        if len(batch) < batch_size:
            batch = np.resize(batch, (batch_size, *batch.shape[1:]))  # This repeats its rows.
        return shard(batch, mesh)

    def run_batch(start: int) -> NDArray[np.float32]:
        result = np.asarray(step(*arguments, make_batch(start)))
        return result[: len(rows) - start]

    # Several devices must all meet the batches in the same order, so they get no threads.
    if mesh.size > 1 or len(starts) < 2:
        return map(run_batch, starts)
    # Compile before the threads start, or each would compile it again.
    step.lower(*arguments, make_batch(0)).compile()
    # Run several batches at once, so that no core sits idle.
    return map_in_threads(run_batch, starts, getattr(module.body, "eval_threads", _THREADS))


def _choose_batch_size(module: Classifier, rows: int, devices: int) -> int:
    """Take the architecture's own batch size, or a smaller one if that holds all the rows."""
    usual = getattr(module.body, "eval_batch_size", _BATCH_SIZE)
    large_enough = [size for size in _SMALL_BATCH_SIZES if size * devices >= rows]
    return min([usual, *large_enough]) * devices


@partial(jax.jit, static_argnames=("step", "options", "mesh"))
def _on_each_device(
    step: Any, options: tuple[Any, ...], mesh: Mesh, variables: nnx.State, batch: jax.Array
) -> jax.Array:
    """Run a step on each device, which has the whole model and its own rows of the batch."""
    by_rows = PartitionSpec(AXIS)
    whole = PartitionSpec()
    shared_step = jax.shard_map(
        partial(step, *options),
        mesh=mesh,
        in_specs=(whole, by_rows),
        out_specs=by_rows,
        check_vma=False,
    )
    result = shared_step(variables, batch)
    return jax.lax.with_sharding_constraint(result, NamedSharding(mesh, whole))
