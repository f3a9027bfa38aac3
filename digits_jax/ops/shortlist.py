"""Pick a few low values out of very many, in far less time than `lax.top_k` takes.

The nearest-neighbour search has a table of bounds, with a row for each example and a column for
each query. A bound is a number that the distance between the two can't be below. For each query,
the search wants a shortlist of the rows with low bounds.

We deal the rows into groups, as one deals cards. Only the two lowest of each group, its finalists,
go on to `top_k`. That can miss a low row, if three of them share a group. So we also return a
floor: a value that no row off the shortlist is below. It tells the caller whether a miss matters.

To keep a bound and its row together in one number, we read the float's 32 bits as an integer, and
overwrite the last few with the row's position in its group. Positive floats are in the same order
as their bits, so comparing these integers still compares the bounds.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

Bounds = Float[Array, "rows queries"]

_FINALISTS = 2  # From each group.


def make_shortlist(
    compute_bounds: Callable[[Any], Bounds], tiles: Any, count: int, group_size: int
) -> tuple[Int[Array, "queries count"], Float[Array, " queries"]]:
    """Choose, for each query, some rows with low bounds.

    The table is computed one tile (a run of rows) at a time, so it is never in memory all at once.

    Args:
        compute_bounds: Takes one item of `tiles`, and gives that tile's float32 bounds, with shape
            (rows, queries). The number of rows must be a multiple of `group_size`.
        tiles: An array with one item for each tile along its first axis.
        count: How many rows to choose for each query.
        group_size: How many rows a group has. It must be a power of two.

    Returns:
        The chosen rows, with shape (queries, count), numbered on from one tile to the next. Also
        each query's floor, which is at most the bound of any row that wasn't chosen.
    """
    finalists, thirds = lax.map(lambda tile: _find_lowest(compute_bounds(tile), group_size), tiles)
    _, _, groups, queries = finalists.shape  # The first two axes are the tile and the rank.
    finalists = finalists.reshape(-1, queries)
    negated_bounds, indices = lax.top_k(-finalists.view(jnp.float32).T, count)

    # Read the positions from the integers. Arithmetic on floats may round a tiny one to 0.
    chosen = jnp.take_along_axis(finalists, indices.T, 0).T
    tile = indices // (_FINALISTS * groups)
    position = chosen & (group_size - 1)
    group = indices % groups
    rows = (tile * group_size + position) * groups + group

    # This is the last of the sorted bounds. Slicing it out would make XLA sort all the finalists.
    highest_chosen = -negated_bounds.min(1)
    floor = jnp.minimum(highest_chosen, thirds.min((0, 1)))
    return rows, _clear_position_bits(floor, group_size).view(jnp.float32)


def _find_lowest(bounds: Bounds, group_size: int) -> tuple[Array, Array]:
    """Find each group's finalists, as integers, and its third lowest bound, as a float."""
    members = bounds.reshape(group_size, -1, bounds.shape[1])  # (position, group, query)
    largest = jnp.full(members.shape[1:], jnp.finfo(jnp.float32).max).view(jnp.int32)
    lowest = [largest] * (_FINALISTS + 1)
    for position in range(group_size):
        candidate = _clear_position_bits(members[position], group_size) | position
        # Insert it into the sorted list. Each rank keeps the lower value, and passes the other on.
        for rank, held in enumerate(lowest):
            lowest[rank] = jnp.minimum(held, candidate)
            candidate = jnp.maximum(held, candidate)
    return jnp.stack(lowest[:_FINALISTS]), lowest[_FINALISTS].view(jnp.float32)


def _clear_position_bits(values: Array, group_size: int) -> Array:
    """Read floats as integers, with zeros in the last bits, where a position is stored."""
    return values.view(jnp.int32) & ~(group_size - 1)
