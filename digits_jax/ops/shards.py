"""Run an operation separately on each device's part of a batch.

When several devices train together, each one holds an equal run of the batch's examples, which is
called a shard. The group of devices is called a mesh.
"""

from collections.abc import Callable

import jax
from jax import Array
from jax.sharding import PartitionSpec

from digits_jax.runtime.placement import AXIS


def run_on_each_shard(
    function: Callable[..., Array], rows: tuple[Array, ...], *whole: Array
) -> Array:
    """Compute `function(*rows, *whole)`, with each device working on its own examples.

    XLA usually finds this division of the work by itself. It can't when `function` reshapes the
    batch axis into another axis, as several tuned operations do.

    Args:
        function: An operation that treats each example independently of the others.
        rows: Arrays with one row for each example. They are divided between the devices.
        *whole: Arrays that every device needs in full, such as weights.

    Returns:
        The function's result, with one row for each example.
    """
    mesh = jax.sharding.get_abstract_mesh()
    devices = mesh.shape[AXIS] if AXIS in mesh.auto_axes else 1
    batch_size = len(rows[0])
    if devices == 1 or batch_size % devices != 0:
        return function(*rows, *whole)

    divided = PartitionSpec(AXIS)
    copied = PartitionSpec()
    in_specs = (divided,) * len(rows) + (copied,) * len(whole)
    sharded = jax.shard_map(function, in_specs=in_specs, out_specs=divided, check_vma=False)
    return sharded(*rows, *whole)
