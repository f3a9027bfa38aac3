"""Exact nearest neighbours under Euclidean distance, in memory that no number of queries grows.

A matrix product bounds every distance from below. Some examples with low bounds are measured
exactly, and a query is settled when no bound left out undercuts its k-th distance. Three passes
take the queries that are still open, with ever tighter and costlier bounds:

1. between sketches: the leading principal components, and the length of what they leave out;
2. between the whole vectors, less an allowance for rounding;
3. the distances themselves.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from digits_jax.ops.shortlist import shortlist
from digits_jax.runtime.precision import Jit32

Examples = Float[Array, "examples features"]
Queries = Float[Array, "queries features"]
Answers = tuple[Int[Array, "queries k"], Bool[Array, " queries"]]  # Neighbours, and "settled".

_AXES = 125  # With the remainder and two norms, a product 128 deep.
_SAMPLE = 2048  # Examples that the axes come from. Poor axes cost time, never exactness.
_TILE, _BLOCK = 2048, 128  # Examples and queries whose bounds are held at once, in cache.
_GATHERED = 256  # Examples copied at once to be measured.
_FAR = 1e30  # The bound of a row that only fills a tile.

# Accelerators would otherwise round the factors to TF32 or bfloat16.
_dot = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


class Index(NamedTuple):
    centre: Float[Array, "1 features"]
    axes: Float[Array, "features axes"]
    keys: Float[Array, "tiles examples axes+3"]
    squared_norms: Float[Array, " examples"]


@Jit32
def build_index(examples: Examples) -> Index:
    count, features = examples.shape
    sample = examples[:: -(-count // _SAMPLE)]
    centre = sample.mean(0, keepdims=True)
    sample -= centre
    axes = jax.random.normal(jax.random.key(0), (features, min(_AXES, features)))
    for _ in range(2):  # Subspace iteration, with no features x features matrix.
        axes = jnp.linalg.qr(_dot(_dot(sample, axes).T, sample).T).Q

    def keys_of(rows: Int[Array, " tile"]) -> Array:
        sketches, norms = _sketch(examples.at[rows].get(mode="clip"), centre, axes)
        norms = jnp.where(rows < count, norms, _FAR)
        return jnp.column_stack([sketches, norms, jnp.ones(len(rows))])

    keys = lax.map(keys_of, jnp.arange(count + -count % _TILE).reshape(-1, _TILE))
    return Index(centre, axes, keys, _squared_norms(examples))


@partial(Jit32, static_argnames="k")
def nearest(examples: Examples, index: Index, queries: Queries, k: int) -> Int[Array, "queries k"]:
    """Each query's k nearest examples, nearest first. Of equal distances, the earlier example."""
    width = 48 + max(k // 2, 3 * k // 2 - 32)  # Settles over nine in ten on MNIST and SVHN.
    # The largest group that three rows of one shortlist seldom share.
    group = 2 ** int(math.log2(min(max(1, len(examples) / (2 * width**1.5)), 32)))

    def by_sketch(block: Queries) -> Answers:
        sketches, norms = _sketch(block, index.centre, index.axes)
        probes = jnp.column_stack([-2 * sketches, jnp.ones(len(block)), norms]).T
        rows, floor = shortlist(lambda keys: _dot(keys, probes), index.keys, width, group)
        return _measure(examples, block, rows, floor, k)

    def by_product(block: Queries) -> Answers:
        size = max(1, group // 4)  # Other groups, and smaller, since the next pass is slow.
        norms = index.squared_norms[:, None] + _squared_norms(block)[None]
        bounds = (1 - _rounding(block)) * norms - _dot(examples, 2 * block.T)
        bounds = jnp.pad(bounds, ((0, -len(bounds) % size), (0, 0)), constant_values=_FAR)
        rows, floor = shortlist(lambda whole: whole, bounds[None], width, size)
        return _measure(examples, block, rows, floor, k)

    def by_distance(query: Queries) -> Answers:
        return lax.top_k(-_squared_norms(examples - query)[None], k)[1], jnp.ones(1, bool)

    answers = jnp.zeros((len(queries), k), jnp.int32), jnp.zeros(len(queries), bool)
    if width < len(examples):
        # Sketches cost a third of the whole vectors, so they must settle more than that share.
        answers = _settle(by_sketch, queries, answers, _BLOCK, worthwhile_share=1 / 3)
        answers = _settle(by_product, queries, answers, _BLOCK // 2)
    return _settle(by_distance, queries, answers, 1)[0]


def _squared_norms(vectors: Array) -> Array:
    return jnp.square(vectors).sum(-1)


def _rounding(vectors: Array) -> float:
    """The share of a squared norm that rounding may add to a product of such vectors."""
    return 8 * vectors.shape[1] ** 0.5 * float(jnp.finfo(vectors.dtype).eps)


def _sketch(vectors: Queries, centre: Array, axes: Array) -> tuple[Array, Array]:
    """Short vectors whose products are never below the long ones', and the long ones' norms.

    The norms are squared. Both lean to the side that lowers a bound, by what rounding may add.
    """
    vectors -= centre
    components, norms, rounding = _dot(vectors, axes), _squared_norms(vectors), _rounding(vectors)
    remainder = jnp.maximum((1 + rounding) * norms - _squared_norms(components), 0)
    return jnp.column_stack([components, jnp.sqrt(remainder)]), (1 - rounding) * norms


def _settle(
    search: Callable[[Queries], Answers],
    queries: Queries,
    answers: Answers,
    block: int,
    worthwhile_share: float = 0.0,
) -> Answers:
    """Search the open queries a block at a time, for as long as enough of them get settled."""
    count, settled_before = len(queries), answers[1].sum()
    block = min(block, count)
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


def _measure(
    examples: Examples,
    queries: Queries,
    rows: Int[Array, "queries width"],
    floor: Float[Array, " queries"],
    k: int,
) -> Answers:
    """The k nearest of `rows`. They are the answer if no other example can be under `floor`."""
    rows = jnp.sort(rows)  # top_k prefers the earlier of equals.
    distances = lax.map(
        lambda pair: _squared_norms(examples[pair[0]] - pair[1][None]),
        (rows, queries),
        batch_size=max(1, _GATHERED // rows.shape[1]),
    )
    negated, ranks = lax.top_k(-distances, k)
    return jnp.take_along_axis(rows, ranks, 1), floor > -negated.min(1)
