"""Find the k examples nearest to each query, exactly, without measuring every distance.

Examples and queries are vectors, and the distance is the ordinary straight-line (Euclidean) one.
For each query we do this:

1. Compute a cheap lower bound on its distance to every example (see distance_bounds.py).
2. Make a shortlist of examples with low bounds (see shortlist.py), and measure those exactly.
3. If every example off the shortlist has a bound above the k-th distance found, none of them can be
   nearer. The query is then solved.

The first pass takes its bounds from short PCA projections of the vectors, and solves most queries.
The second tries the rest with tighter bounds, from the whole vectors. The third measures every
distance for the few that remain. Queries are searched a block at a time, so the memory for bounds
doesn't grow with their number.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from digits_jax.ops import distance_bounds
from digits_jax.ops.distance_bounds import compute_squared_norms
from digits_jax.ops.shortlist import make_shortlist
from digits_jax.runtime.precision import Jit32

Examples = Float[Array, "examples features"]
Queries = Float[Array, "queries features"]

# The bounds between one tile of examples and one block of queries fit in the CPU's cache.
_TILE_SIZE = 2048
_BLOCK_SIZE = 128
_MAX_GROUP_SIZE = 32
# The second pass uses groups that are this many times smaller. That deals the examples into other
# groups, and misses fewer of them, which is worth the time because the third pass is slow.
_SECOND_PASS_GROUP_DIVISOR = 4
# The first pass costs a third as much as the second, so it must solve at least that share.
_MIN_SHARE_FOR_FIRST_PASS = 1 / 3
_EXAMPLES_MEASURED_AT_ONCE = 256
_PADDING_BOUND = 1e30  # The bound of a row that is there only to fill up a tile or a group.


class Index(NamedTuple):
    """What the search works out about the examples beforehand.

    Attributes:
        centre: The examples' mean.
        directions: The directions in which they vary most.
        tiles: Their encoded PCA projections, in runs of equal length.
        squared_norms: Their squared lengths.
    """

    centre: distance_bounds.Centre
    directions: distance_bounds.Directions
    tiles: Float[Array, "tiles tile_size terms"]
    squared_norms: Float[Array, " examples"]


class _Answers(NamedTuple):
    """The nearest examples found for each query, and whether they are certain to be right."""

    neighbours: Int[Array, "queries k"]
    solved: Bool[Array, " queries"]


@Jit32
def build_index(examples: Examples) -> Index:
    """Prepare the examples for searching.

    Args:
        examples: A float32 array of shape (examples, features).

    Returns:
        The index to give to `find_nearest`, along with the same examples.
    """
    count = len(examples)
    centre, directions = distance_bounds.fit_pca(examples)

    def encode_tile(rows: Int[Array, " tile_size"]) -> Array:
        vectors = examples.at[rows].get(mode="clip")
        projections, squared_norms = distance_bounds.project(vectors, centre, directions)
        squared_norms = jnp.where(rows < count, squared_norms, _PADDING_BOUND)
        return distance_bounds.encode_examples(projections, squared_norms)

    rows = jnp.arange(_round_up(count, _TILE_SIZE)).reshape(-1, _TILE_SIZE)
    tiles = lax.map(encode_tile, rows)
    return Index(centre, directions, tiles, compute_squared_norms(examples))


@partial(Jit32, static_argnames="k")
def find_nearest(
    examples: Examples, index: Index, queries: Queries, k: int
) -> Int[Array, "queries k"]:
    """Find each query's k nearest examples.

    Args:
        examples: A float32 array of shape (examples, features).
        index: What `build_index` returned for these examples.
        queries: A float32 array of shape (queries, features).
        k: How many neighbours to find.

    Returns:
        The neighbours' row numbers in `examples`, with shape (queries, k) and the nearest first.
        Of two examples at the same distance, the earlier comes first.
    """
    answers = _Answers(jnp.zeros((len(queries), k), jnp.int32), jnp.zeros(len(queries), bool))
    if _choose_shortlist_length(k) < len(examples):
        first_pass = partial(_search_projections, examples, index, k)
        answers = _run_pass(first_pass, queries, answers, _BLOCK_SIZE, _MIN_SHARE_FOR_FIRST_PASS)
        second_pass = partial(_search_whole_vectors, examples, index, k)
        answers = _run_pass(second_pass, queries, answers, _BLOCK_SIZE // 2)
    third_pass = partial(_search_every_example, examples, k)
    return _run_pass(third_pass, queries, answers, block_size=1).neighbours


def _choose_shortlist_length(k: int) -> int:
    """Give a length that was found to solve over nine queries in ten, on MNIST and SVHN."""
    return 48 + max(k // 2, 3 * k // 2 - 32)


def _choose_group_size(examples: int, shortlist_length: int) -> int:
    """Give the largest power of two at which three rows of a shortlist seldom share a group."""
    size = examples / (2 * shortlist_length**1.5)
    size = min(max(1, size), _MAX_GROUP_SIZE)
    return 2 ** int(math.log2(size))


def _search_projections(examples: Examples, index: Index, k: int, queries: Queries) -> _Answers:
    """Search with the loose bounds from the PCA projections."""
    length = _choose_shortlist_length(k)
    group_size = _choose_group_size(len(examples), length)
    projections, squared_norms = distance_bounds.project(queries, index.centre, index.directions)
    encoded_queries = distance_bounds.encode_queries(projections, squared_norms)

    def compute_bounds(tile: Array) -> Array:
        return distance_bounds.bound_with_projections(tile, encoded_queries)

    rows, floor = make_shortlist(compute_bounds, index.tiles, length, group_size)
    return _measure_shortlist(examples, queries, rows, floor, k)


def _search_whole_vectors(examples: Examples, index: Index, k: int, queries: Queries) -> _Answers:
    """Search with the tight bounds from the whole vectors."""
    length = _choose_shortlist_length(k)
    group_size = max(1, _choose_group_size(len(examples), length) // _SECOND_PASS_GROUP_DIVISOR)
    bounds = distance_bounds.bound_with_whole_vectors(examples, index.squared_norms, queries)
    extra_rows = _round_up(len(bounds), group_size) - len(bounds)
    bounds = jnp.pad(bounds, ((0, extra_rows), (0, 0)), constant_values=_PADDING_BOUND)
    # All the bounds are computed already, so they form a single tile.
    rows, floor = make_shortlist(lambda tile: tile, bounds[None], length, group_size)
    return _measure_shortlist(examples, queries, rows, floor, k)


def _search_every_example(examples: Examples, k: int, query: Queries) -> _Answers:
    """Measure the distance from a single query to every example."""
    distances = compute_squared_norms(examples - query)
    _, neighbours = lax.top_k(-distances[None], k)
    return _Answers(neighbours, solved=jnp.ones(1, bool))


def _measure_shortlist(
    examples: Examples,
    queries: Queries,
    rows: Int[Array, "queries shortlist_length"],
    floor: Float[Array, " queries"],
    k: int,
) -> _Answers:
    """Find the k nearest of `rows`. No other example's squared distance is below `floor`."""
    rows = jnp.sort(
        rows
    )  # Of equal values `top_k` prefers the first, which is the earlier example.

    def measure(rows_and_query: tuple[Array, Array]) -> Array:
        own_rows, query = rows_and_query
        return compute_squared_norms(examples[own_rows] - query[None])

    queries_at_once = max(1, _EXAMPLES_MEASURED_AT_ONCE // rows.shape[1])
    distances = lax.map(measure, (rows, queries), batch_size=queries_at_once)
    negated_distances, positions = lax.top_k(-distances, k)
    neighbours = jnp.take_along_axis(rows, positions, 1)
    kth_distance = -negated_distances.min(1)
    return _Answers(neighbours, solved=floor > kth_distance)


def _run_pass(
    search: Callable[[Queries], _Answers],
    queries: Queries,
    answers: _Answers,
    block_size: int,
    min_share_solved: float = 0.0,
) -> _Answers:
    """Search the unsolved queries a block at a time, and stop early if too few get solved."""
    count = len(queries)
    solved_before = answers.solved.sum()
    block_size = min(block_size, count)
    # JAX needs a list of fixed length, so it is filled up with a row number that is out of range.
    # Reading that row gives the last query, and writing to it does nothing.
    (unsolved,) = jnp.nonzero(~answers.solved, size=_round_up(count, block_size), fill_value=count)

    def should_continue(state: tuple[Array, _Answers]) -> Array:
        tried, answers = state
        newly_solved = answers.solved.sum() - solved_before
        is_worthwhile = newly_solved >= min_share_solved * tried
        return is_worthwhile & (tried < count - solved_before)

    def search_block(state: tuple[Array, _Answers]) -> tuple[Array, _Answers]:
        tried, answers = state
        rows = lax.dynamic_slice_in_dim(unsolved, tried, block_size)
        found = search(queries.at[rows].get(mode="clip"))
        answers = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), answers, found)
        return tried + block_size, answers

    _, answers = lax.while_loop(should_continue, search_block, (jnp.int32(0), answers))
    return answers


def _round_up(number: int, multiple: int) -> int:
    """Round a number up to a multiple of another."""
    return math.ceil(number / multiple) * multiple
