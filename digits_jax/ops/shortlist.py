"""The lowest few of very many bounds, for far less than `top_k` over them all.

Rows are dealt into groups, and only the two lowest of each group go on to `top_k`. A group's third
lowest says how low a bound may have been left out, so the caller can tell when that matters.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

Bounds = Float[Array, "rows queries"]


def shortlist(
    bounds_of: Callable[[Any], Bounds], tiles: Any, count: int, group: int
) -> tuple[Int[Array, "queries count"], Float[Array, " queries"]]:
    """For each query, `count` rows with low bounds, and a floor under every other row's bound.

    `bounds_of` takes one item along the leading axis of `tiles`. Rows are numbered on from tile to
    tile, and a tile's must be a multiple of `group`, which is a power of two.
    """
    leaders, thirds = lax.map(lambda tile: _leaders(bounds_of(tile), group), tiles)
    groups, queries = leaders.shape[2:]
    leaders = leaders.reshape(-1, queries)
    negated, places = lax.top_k(-leaders.view(jnp.float32).T, count)
    chosen = jnp.take_along_axis(leaders, places.T, 0).T  # As floats, a 0 could lose its place.
    rows = (places // (2 * groups) * group + (chosen & group - 1)) * groups + places % groups
    floor = jnp.minimum(-negated.min(1), thirds.min((0, 1)))  # A slice would make top_k sort.
    return rows, (floor.view(jnp.int32) & -group).view(jnp.float32)


def _leaders(bounds: Bounds, group: int) -> tuple[Array, Array]:
    """Each group's two lowest bounds, and the lowest of the rest, as bits.

    Floats above 0 order as their bits do. The last bits make way for a member's place in its group.
    """
    members = bounds.reshape(group, -1, bounds.shape[1])
    lowest = [jnp.full(members.shape[1:], jnp.finfo(jnp.float32).max).view(jnp.int32)] * 3
    for place in range(group):
        bits = members[place].view(jnp.int32) & -group | place
        for rank, held in enumerate(lowest):
            lowest[rank], bits = jnp.minimum(held, bits), jnp.maximum(held, bits)
    return jnp.stack(lowest[:2]), lowest[2].view(jnp.float32)
