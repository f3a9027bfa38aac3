"""Where arrays live: on a mesh, whose devices share each batch."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from digits_jax.runtime.aligned import is_aligned, joined
from digits_jax.runtime.precision import in_32_bits
from digits_jax.runtime.setup import uses_every_device

AXIS = "batch"
_LARGE = 2**24  # Bytes.
_POSITIONS = 32  # About how often an image uses each weight of a convolution.
_WORTH_SHARING = 1e8  # Multiplications a batch. With fewer, the devices mostly wait for each other.


def training_mesh(params: Any, batch_size: int) -> Mesh:
    """Every device. But of `configure`'s halves of a CPU, both only if the work is convolution.

    XLA shares a small operation badly between cores, so each does better with half of the batch.
    But both then hold and update every weight, which costs a dense layer more than it gains.
    """
    if uses_every_device():
        return Mesh(jax.devices(), (AXIS,))
    weights, devices = jax.tree.leaves(params), jax.local_devices()
    convolved = sum(array.size for array in weights if array.ndim == 4)
    mostly = _POSITIONS * convolved > sum(array.size for array in weights)
    pays = mostly and _POSITIONS * convolved * batch_size > _WORTH_SHARING
    halved = pays and batch_size % 2 == 0
    return Mesh(devices[: 2 if halved else 1], (AXIS,))


def evaluation_mesh(devices: Sequence[Any]) -> Mesh:
    return Mesh(devices if uses_every_device() else devices[:1], (AXIS,))


@in_32_bits()
def shard(rows: np.ndarray, mesh: Mesh) -> jax.Array:
    """Every process has all the rows, and gives its own devices their share."""
    sharding = NamedSharding(mesh, PartitionSpec(AXIS))
    return jax.make_array_from_callback(rows.shape, sharding, rows.__getitem__)


@in_32_bits()
def replicate(tree: Any, mesh: Mesh | None = None) -> Any:
    """A copy on every device of the mesh, by default on the first device alone.

    On a CPU a large array stays in NumPy's memory, whose huge pages are faster to fill and to
    gather from than XLA's.
    """

    def aligned(leaf: Any) -> Any:
        large = isinstance(leaf, np.ndarray) and leaf.nbytes > _LARGE
        return joined([leaf], len(leaf)) if large and not is_aligned(leaf) else leaf

    mesh = mesh or Mesh(jax.local_devices()[:1], (AXIS,))
    if mesh.devices[0].platform == "cpu":
        tree = jax.tree.map(aligned, tree)
    sharding = NamedSharding(mesh, PartitionSpec())
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)

    def assembled(leaf: Any) -> jax.Array:
        """Each process has its own copy. `device_put` would send them round to compare them."""
        own = leaf.addressable_data(0) if isinstance(leaf, jax.Array) else leaf
        copies = [jax.device_put(own, device) for device in mesh.local_devices]
        return jax.make_array_from_single_device_arrays(np.shape(own), sharding, copies)

    return jax.tree.map(assembled, tree)
