"""Cheap lower bounds on the squared distances between examples and queries.

A query is a vector whose nearest examples we want. The squared distance between an example x and a
query q is |x|^2 + |q|^2 - 2 x.q, where |x| is the length, or norm, of x. So one matrix product
gives the distances of all pairs. Its rounding errors can be large, though. We subtract an allowance
for them, which leaves a lower bound: a number that the true distance can't be below.

A cheaper, looser bound comes from principal component analysis (PCA), which finds the directions
in which the examples vary most. A vector's PCA projection holds its components along those
directions, and then the length of whatever is left. Two projections are never further apart than
the vectors themselves, and they are much shorter.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from digits_jax.ops.sampling import sample_evenly

Vectors = Float[Array, "vectors features"]
Centre = Float[Array, "1 features"]
Directions = Float[Array, "features directions"]

# With the leftover length and the two norms, the product adds up 128 terms, which is a fast size.
_DIRECTIONS = 125
# The directions are estimated roughly, from a sample. Poor ones cost time, but never exactness.
_SAMPLE_SIZE = 2048
_ITERATIONS = 2
# The rounding error of a sum of n terms grows as sqrt(n). We allow this many times that estimate.
_SAFETY_FACTOR = 8

# GPUs and TPUs would otherwise round the factors to fewer digits (TF32 or bfloat16).
_matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


def compute_squared_norms(vectors: Array) -> Array:
    """Compute the squared length of each vector.

    Args:
        vectors: An array with the vectors along its last axis.

    Returns:
        An array without that axis.
    """
    return jnp.square(vectors).sum(-1)


def bound_with_whole_vectors(
    examples: Vectors, squared_norms: Float[Array, " examples"], queries: Vectors
) -> Float[Array, "examples queries"]:
    """Compute tight lower bounds, from the whole vectors.

    Args:
        examples: An array of shape (examples, features).
        squared_norms: The examples' squared lengths.
        queries: An array of shape (queries, features).

    Returns:
        A lower bound on the squared distance of each pair, with shape (examples, queries).
    """
    norm_sums = squared_norms[:, None] + compute_squared_norms(queries)[None]
    return (1 - _rounding_allowance(queries)) * norm_sums - _matmul(examples, 2 * queries.T)


def fit_pca(examples: Vectors) -> tuple[Centre, Directions]:
    """Estimate the examples' mean, and the directions in which they vary most.

    Args:
        examples: An array of shape (examples, features).

    Returns:
        The mean, with shape (1, features), and the directions as the columns of a matrix. The
        directions have length 1, and are at right angles to each other.
    """
    features = examples.shape[1]
    sample = sample_evenly(examples, _SAMPLE_SIZE)
    centre = sample.mean(0, keepdims=True)
    sample -= centre
    # This is subspace iteration. Multiplying by the covariance turns random directions towards the
    # strongest ones, and the QR decomposition puts them at right angles again. Multiplying by the
    # sample twice has the same effect, without building a matrix of features x features.
    directions = jax.random.normal(jax.random.key(0), (features, min(_DIRECTIONS, features)))
    for _ in range(_ITERATIONS):
        components = _matmul(sample, directions)
        turned = _matmul(components.T, sample).T
        directions = jnp.linalg.qr(turned).Q
    return centre, directions


def project(vectors: Vectors, centre: Centre, directions: Directions) -> tuple[Array, Array]:
    """Compute each vector's PCA projection.

    Args:
        vectors: An array of shape (vectors, features).
        centre: The mean from `fit_pca`.
        directions: The directions from `fit_pca`.

    Returns:
        The projections, with shape (vectors, directions + 1), and the squared lengths of the
        centred vectors. To allow for rounding, the leftover lengths are made slightly larger and
        the squared lengths slightly smaller. Both changes can only lower a bound.
    """
    vectors -= centre
    components = _matmul(vectors, directions)
    squared_norms = compute_squared_norms(vectors)
    allowance = _rounding_allowance(vectors)
    squared_leftover = (1 + allowance) * squared_norms - compute_squared_norms(components)
    leftover = jnp.sqrt(jnp.maximum(squared_leftover, 0))
    return jnp.column_stack([components, leftover]), (1 - allowance) * squared_norms


def encode_examples(projections: Array, squared_norms: Array) -> Float[Array, "examples terms"]:
    """Arrange the examples for `bound_with_projections`, each as the row [x, |x|^2, 1].

    Args:
        projections: The examples' projections, from `project`.
        squared_norms: Their squared lengths, from `project`.

    Returns:
        An array of shape (examples, directions + 3).
    """
    return jnp.column_stack([projections, squared_norms, jnp.ones(len(projections))])


def encode_queries(projections: Array, squared_norms: Array) -> Float[Array, "terms queries"]:
    """Arrange the queries for `bound_with_projections`, each as the column [-2 q, 1, |q|^2].

    Args:
        projections: The queries' projections, from `project`.
        squared_norms: Their squared lengths, from `project`.

    Returns:
        An array of shape (directions + 3, queries).
    """
    return jnp.column_stack([-2 * projections, jnp.ones(len(projections)), squared_norms]).T


def bound_with_projections(
    encoded_examples: Float[Array, "examples terms"], encoded_queries: Float[Array, "terms queries"]
) -> Float[Array, "examples queries"]:
    """Compute loose lower bounds, from the PCA projections.

    An encoded example times an encoded query is -2 x.q + |x|^2 + |q|^2, so one product does it all.

    Args:
        encoded_examples: The result of `encode_examples`.
        encoded_queries: The result of `encode_queries`.

    Returns:
        A lower bound on the squared distance of each pair, with shape (examples, queries).
    """
    return _matmul(encoded_examples, encoded_queries)


def _rounding_allowance(vectors: Vectors) -> float:
    """Give the share of a squared length that rounding may add to a product of such vectors."""
    features = vectors.shape[1]
    return _SAFETY_FACTOR * features**0.5 * float(jnp.finfo(vectors.dtype).eps)
