"""Where arrays live: on a mesh, here of one device."""

from functools import cache
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec


@cache
def _mesh() -> Mesh:
    return Mesh(jax.local_devices()[:1], ("batch",))


def replicate(tree: Any) -> Any:
    """A copy on every device of the mesh. On a CPU, aligned arrays are shared and not copied."""
    return jax.device_put(tree, NamedSharding(_mesh(), PartitionSpec()))
