"""Exact nearest neighbours under Euclidean distance, in memory that no number of queries grows.

A matrix product bounds every distance from below. The examples with the lowest bounds are measured
exactly, and a query is settled when no bound left out undercuts its k-th distance. Three passes
take the queries that are still open, with ever tighter and costlier bounds:

1. between sketches: the leading principal components, and the length of what they leave out;
2. between the whole vectors, less an allowance for rounding;
3. the distances themselves.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

Examples = Float[Array, "examples features"]
Queries = Float[Array, "queries features"]
Answers = tuple[Int[Array, "queries k"], Bool[Array, " queries"]]  # Neighbours, and "settled".

_AXES = 126  # With the remainder and the norm, a product 128 deep.
_SAMPLE = 2048  # Examples that the axes come from. Poor axes cost time, never exactness.
_BLOCK = 64  # Queries whose bounds are held at once.
_GATHERED = 8192  # Examples copied at once to be measured.
_GROUP = 16  # Bounds that one minimum stands for in the first round of selection.

# Accelerators would otherwise round the factors to TF32 or bfloat16.
_dot = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


class Index(NamedTuple):
    examples: Examples
    centre: Float[Array, "1 features"]
    axes: Float[Array, "features axes"]
    sketches: Float[Array, "examples axes+1"]
    squared_norms: Float[Array, " examples"]


@jax.jit
def build_index(examples: Examples) -> Index:
    sample = examples[:: -(-len(examples) // _SAMPLE)]
    centre = sample.mean(0, keepdims=True)
    sample, features = sample - centre, examples.shape[1]
    axes = jax.random.normal(jax.random.key(0), (features, min(_AXES, features)))
    for _ in range(2):  # Subspace iteration, with no features x features matrix.
        axes = jnp.linalg.qr(_dot(_dot(sample, axes).T, sample).T).Q

    size = min(512, len(examples))

    def sketch_block(block: Array, sketches: Array) -> Array:
        start = block * size  # Both slices clamp it, so the last block overlaps the one before.
        rows = lax.dynamic_slice_in_dim(examples, start, size)
        return lax.dynamic_update_slice_in_dim(sketches, _sketch(rows, centre, axes), start, 0)

    sketches = jnp.zeros((len(examples), axes.shape[1] + 1))
    sketches = lax.fori_loop(0, -(-len(examples) // size), sketch_block, sketches)
    return Index(examples, centre, axes, sketches, _squared_norms(examples))


@partial(jax.jit, static_argnames="k")
def nearest(index: Index, queries: Queries, k: int) -> Int[Array, "queries k"]:
    """Each query's k nearest examples, nearest first. Of equal distances, the earlier example."""
    examples = index.examples
    shrink = 1 - 8 * examples.shape[1] ** 0.5 * float(jnp.finfo(examples.dtype).eps)
    width = k + k // 8 + 33  # Enough for over nine queries in ten on MNIST and SVHN.
    keys = jnp.column_stack([index.sketches, shrink * _squared_norms(index.sketches)])

    def by_sketch(block: Queries) -> Answers:
        sketches = _sketch(block, index.centre, index.axes)
        closeness = _dot(keys, jnp.column_stack([2 * sketches, -jnp.ones(len(block))]).T)
        return _verify(examples, block, closeness, shrink * _squared_norms(sketches), k, width)

    def by_product(block: Queries) -> Answers:
        closeness = _dot(examples, 2 * block.T) - shrink * index.squared_norms[:, None]
        return _verify(examples, block, closeness, shrink * _squared_norms(block), k, width)

    def by_distance(query: Queries) -> Answers:
        return lax.top_k(-_squared_norms(examples - query)[None], k)[1], jnp.ones(1, bool)

    answers = jnp.zeros((len(queries), k), jnp.int32), jnp.zeros(len(queries), bool)
    if width < len(examples):
        # Sketches cost a third of the whole vectors, so they must settle more than that share.
        answers = _settle(by_sketch, queries, answers, _BLOCK, worthwhile_share=1 / 3)
        answers = _settle(by_product, queries, answers, _BLOCK)
    return _settle(by_distance, queries, answers, 1)[0]


def _squared_norms(vectors: Array) -> Array:
    return jnp.square(vectors).sum(-1)


def _sketch(vectors: Queries, centre: Array, axes: Array) -> Float[Array, "queries axes+1"]:
    """Short vectors that are never further apart than the long ones."""
    components = _dot(vectors - centre, axes)
    remainder = vectors - centre - _dot(components, axes.T)
    return jnp.column_stack([components, jnp.sqrt(_squared_norms(remainder))])


def _settle(
    search: Callable[[Queries], Answers],
    queries: Queries,
    answers: Answers,
    block: int,
    worthwhile_share: float = 0.0,
) -> Answers:
    """Search the open queries a block at a time, for as long as enough of them get settled."""
    count, settled_before = len(queries), answers[1].sum()
    (open_rows,) = jnp.nonzero(~answers[1], size=count + -count % block, fill_value=count)

    def goes_on(carry: tuple[Array, Answers]) -> Array:
        tried, (_, settled) = carry
        pays = settled.sum() - settled_before >= worthwhile_share * tried
        return pays & (tried < count - settled_before)

    def search_block(carry: tuple[Array, Answers]) -> tuple[Array, Answers]:
        tried, answers = carry
        rows = lax.dynamic_slice_in_dim(open_rows, tried, block)
        found = search(queries.at[rows].get(mode="clip"))
        merged = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), answers, found)
        return tried + block, merged

    return lax.while_loop(goes_on, search_block, (jnp.int32(0), answers))[1]


def _verify(
    examples: Examples,
    queries: Queries,
    closeness: Float[Array, "examples queries"],
    offsets: Float[Array, " queries"],
    k: int,
    width: int,
) -> Answers:
    """Measure the `width` lowest bounds exactly. A bound is `offsets - closeness`."""
    least_close, shortlist = _top_rows(closeness, width)
    shortlist = jnp.sort(shortlist)  # top_k prefers the earlier of equals.
    distances = lax.map(
        lambda pair: _squared_norms(examples[pair[0]] - pair[1][None]),
        (shortlist, queries),
        batch_size=max(1, _GATHERED // width),
    )
    negated, ranks = lax.top_k(-distances, k)
    return jnp.take_along_axis(shortlist, ranks, 1), offsets - least_close > -negated.min(1)


def _top_rows(values: Float[Array, "rows columns"], count: int) -> tuple[Array, Array]:
    """For each column, its `count`-th greatest value and the rows of the `count` greatest.

    Those lie in the `count` groups of rows with the greatest maxima, and a maximum is far cheaper
    than `top_k`.
    """
    rows, columns = values.shape
    group = min(_GROUP, rows // count)
    values = jnp.pad(values, ((0, -rows % group), (0, 0)), constant_values=-jnp.inf)
    values = values.reshape(-1, group, columns)
    _, groups = lax.top_k(values.max(1).T, count)
    members = values[groups, :, jnp.arange(columns)[:, None]]
    greatest, places = lax.top_k(members.reshape(columns, -1), count)
    chosen = jnp.take_along_axis(groups, places // group, 1) * group + places % group
    return greatest.min(1), chosen  # A slice here would make XLA sort in place of top_k.
