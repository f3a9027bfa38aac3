"""The nearest-neighbour search, compared with measuring every distance in float64."""

import re

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from digits_jax.ops.neighbours import build_index, find_nearest
from digits_jax.ops.shortlist import make_shortlist

RNG = np.random.default_rng


def search(examples, queries, k):
    """Give the neighbours that our search finds, and the true squared distance of every pair."""
    examples = examples.astype(np.float32)
    queries = queries.astype(np.float32)
    found = find_nearest(examples, build_index(examples), queries, k)
    return np.asarray(found), cdist(queries, examples, "sqeuclidean")


def assert_exact(examples, queries, k):
    """Check that the neighbours are the true ones, except where float32 can't tell them apart."""
    found, distances = search(examples, queries, k)
    assert all(len(set(row)) == k for row in found)
    assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], rtol=2e-6)


def assert_identical(examples, queries, k):
    """Check the order of ties too. This is for small whole numbers, whose distances are exact."""
    found, distances = search(examples, queries, k)
    assert_array_equal(found, np.argsort(distances, kind="stable")[:, :k])


def test_digits(digits):
    rows = digits[0].reshape(1000, -1)
    assert_identical(rows[:803], rows[803:], 28)


def test_noise_whose_pca_projections_rule_nothing_out():
    rows = RNG(0).normal(size=(1000, 784))
    assert_exact(rows[:803], rows[803:], 28)


def test_a_mixture_that_needs_all_three_passes(digits):
    rows = digits[0].reshape(1000, -1).astype(float)
    # Noise needs the second pass, and duplicates need the third.
    rows[:600:2] = RNG(0).integers(120, 136, (300, 784))
    rows[900:950] = RNG(1).integers(120, 136, (50, 784))
    rows[600:800] = 0
    rows[950:960] = 0
    assert_identical(rows[:803], rows[803:], 28)


@pytest.mark.parametrize("offset", [1e3, 1e6])
@pytest.mark.parametrize("share", [1, 2], ids=["all", "half"])
def test_large_offsets(offset, share):
    rows = RNG(0).normal(size=(1000, 8)) @ RNG(1).normal(size=(8, 784))
    rows[::share] += offset
    assert_exact(rows[:803], rows[803:], 28)


@pytest.mark.parametrize("k", [1, 100, 199, 200])
def test_duplicates_and_k_near_n(k):
    rows = RNG(0).integers(0, 9, (10, 150))[RNG(1).integers(0, 10, 200)]
    assert_identical(rows, rows[:20] + np.eye(20, 150), k)


@pytest.mark.slow
@settings(max_examples=8)
@given(
    st.integers(1, 700),
    st.integers(1, 130),
    st.integers(1, 200),
    st.integers(1, 40),
    st.integers(2, 200),
)
def test_random_sizes(examples, queries, features, k, levels):
    rows = RNG(0).integers(0, levels, (examples + queries, features))
    assert_identical(rows[:examples], rows[examples:], min(k, examples))


def test_neighbours_that_crowd_into_one_group():
    """There are enough examples for groups and several tiles. Rows 64 apart share a group."""
    rows = RNG(0).integers(0, 50, (25_001, 12))
    queries = RNG(1).integers(0, 50, (40, 12))
    for number, query in enumerate(queries[:20]):
        rows[number : 64 * 6 : 64] = query + np.eye(6, 12)
    assert_identical(rows, queries, 5)


@settings(max_examples=5)
@given(st.integers(1, 3), st.sampled_from([1, 2, 8, 32]), st.integers(1, 8), st.integers(0, 99))
def test_no_bound_off_the_shortlist_is_under_its_floor(tiles, group, count, seed):
    bounds = RNG(seed).exponential(size=(tiles, 8 * group, 30)).astype(np.float32)
    rows, floors = jax.jit(lambda bounds: make_shortlist(lambda x: x, bounds, count, group))(bounds)
    for column, chosen, floor in zip(bounds.reshape(-1, 30).T, rows.tolist(), floors, strict=True):
        assert len(set(chosen)) == count
        assert floor <= np.delete(column, chosen).min(initial=np.inf)
        assert floor >= np.sort(column)[min(count, 3) - 1] * (1 - 1e-5)


def test_working_memory_does_not_grow_with_queries_times_examples():
    rows = jax.ShapeDtypeStruct((20_000, 200), np.float32)
    lowered = find_nearest.lower(rows, jax.eval_shape(build_index, rows), rows, k=5)
    assert lowered.compile().memory_analysis().temp_size_in_bytes < 20_000**2 * 4 / 20


def test_every_product_is_full_float32_on_a_gpu():
    rows = np.zeros((500, 200), np.float32)
    with jax.default_matmul_precision("bfloat16"):
        whole = jax.jit(lambda rows: find_nearest(rows, build_index(rows), rows, 5))
        text = whole.trace(rows).lower(lowering_platforms=("cuda",)).as_text()
    products = re.findall("dot_general.*", text)
    assert products
    assert all("[HIGHEST, HIGHEST]" in product for product in products)
