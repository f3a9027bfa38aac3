"""Putting arrays on devices.

A mesh is JAX's word for a group of devices that work together. Ours have one axis: every device
holds the whole model, and takes its own share (shard) of each batch.
"""

import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from digits_jax.runtime.aligned import concatenate, is_aligned
from digits_jax.runtime.precision import in_32_bits
from digits_jax.runtime.setup import split_came_too_late, uses_every_device

AXIS = "batch"  # The name of the mesh's one axis.

_LARGE_ARRAY_BYTES = 2**24
_USES_OF_A_FILTER = 32  # About how often one image uses each weight of a convolution.
# With fewer multiplications in a batch than this, two devices mostly wait for each other.
_WORTH_SHARING = 1e8

logger = logging.getLogger(__name__)


def training_mesh(params: Any, batch_size: int) -> Mesh:
    """Choose the devices that a network trains on.

    Args:
        params: The network's weights.
        batch_size: The number of images in a step.

    Returns:
        A mesh of every device. Of a CPU's two halves, it has both only if that is faster.
    """
    if uses_every_device():
        return Mesh(jax.devices(), (AXIS,))
    if not _gains_from_two_halves(params, batch_size):
        return _first_device()
    if split_came_too_late():
        logger.warning(
            "JAX had already started, so this run uses the CPU as one device. It will be slower"
            " than on the command line, and differ from it by rounding. To avoid that, call"
            " digits_jax.configure() before any JAX work."
        )
    return Mesh(jax.local_devices()[:2], (AXIS,))


def evaluation_mesh(devices: Sequence[Any]) -> Mesh:
    """Choose the devices that a model is evaluated on.

    Args:
        devices: Those that may be used.

    Returns:
        A mesh of all of them, or of the first if they are the two halves of a CPU.
    """
    return Mesh(devices if uses_every_device() else devices[:1], (AXIS,))


@in_32_bits()
def shard(rows: np.ndarray, mesh: Mesh) -> jax.Array:
    """Divide a batch among devices.

    Args:
        rows: The whole batch. If there are several processes, each must pass all of it.
        mesh: The devices.

    Returns:
        The batch as one JAX array, of which each device holds some rows.
    """
    sharding = NamedSharding(mesh, PartitionSpec(AXIS))
    return jax.make_array_from_callback(rows.shape, sharding, rows.__getitem__)


@in_32_bits()
def replicate(tree: Any, mesh: Mesh | None = None) -> Any:
    """Give every device a whole copy of some arrays.

    On a CPU a large array stays in NumPy's memory. NumPy asks the system for large memory pages,
    which are faster to fill and to read at random than JAX's own.

    Args:
        tree: An array, or tuples and dicts of arrays.
        mesh: The devices. By default it is the first device alone.

    Returns:
        The same tree, with JAX arrays that are on those devices.
    """
    mesh = mesh or _first_device()
    if mesh.devices[0].platform == "cpu":
        tree = jax.tree.map(_align_if_large, tree)
    sharding = NamedSharding(mesh, PartitionSpec())
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)

    def from_own_copy(leaf: Any) -> jax.Array:
        """Use this process's copy. `device_put` would send every copy round to compare them."""
        own = leaf.addressable_data(0) if isinstance(leaf, jax.Array) else leaf
        copies = [jax.device_put(own, device) for device in mesh.local_devices]
        return jax.make_array_from_single_device_arrays(np.shape(own), sharding, copies)

    return jax.tree.map(from_own_copy, tree)


def _first_device() -> Mesh:
    """Make a mesh of one device."""
    return Mesh(jax.local_devices()[:1], (AXIS,))


def _gains_from_two_halves(params: Any, batch_size: int) -> bool:
    """Tell whether a network trains faster with half of each batch on each half of a CPU.

    JAX's compiler shares a small operation badly between cores, so each does better with half of
    the batch. But both then hold and update every weight, which costs a dense layer more than it
    gains. So most of the work must be convolution.
    """
    weights = jax.tree.leaves(params)
    all_weights = sum(array.size for array in weights)
    convolution_work = _USES_OF_A_FILTER * sum(array.size for array in weights if array.ndim == 4)
    return (
        convolution_work > all_weights
        and convolution_work * batch_size > _WORTH_SHARING
        and batch_size % 2 == 0
    )


def _align_if_large(leaf: Any) -> Any:
    """Copy a large NumPy array, if need be, to an address at which JAX can use it in place."""
    if isinstance(leaf, np.ndarray) and leaf.nbytes > _LARGE_ARRAY_BYTES and not is_aligned(leaf):
        return concatenate([leaf], len(leaf))
    return leaf
