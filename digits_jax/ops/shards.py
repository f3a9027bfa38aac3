"""Running an operation on each device's own rows of a batch."""

from collections.abc import Callable

import jax
from jax import Array
from jax.sharding import PartitionSpec

from digits_jax.runtime.placement import AXIS


def on_each_shard(function: Callable[..., Array], rows: tuple[Array, ...], *whole: Array) -> Array:
    """`function(*rows, *whole)`, for a function that treats each row alone.

    XLA works this out by itself, but not through a reshape that folds the batch into another axis.
    """
    mesh = jax.sharding.get_abstract_mesh()
    devices = mesh.shape[AXIS] if AXIS in mesh.auto_axes else 1
    if devices > 1 and len(rows[0]) % devices == 0:
        specs = (PartitionSpec(AXIS),) * len(rows) + (PartitionSpec(),) * len(whole)
        function = jax.shard_map(function, in_specs=specs, out_specs=specs[0], check_vma=False)
    return function(*rows, *whole)
