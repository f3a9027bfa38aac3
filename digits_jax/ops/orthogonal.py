"""Muon's Newton-Schulz iteration (Jordan et al., 2024), run on the small Gram matrix."""

from functools import partial, reduce

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Matrix = Float[Array, "rows columns"]

_A, _B, _C = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5


def orthogonalise(matrix: Matrix) -> Matrix:
    """The matrix with the same singular vectors, and singular values near 1.

    Each iteration is X <- X P, where P = a + b G + c G^2 and G = X^T X. Then G <- P G P, so the
    long side of X enters only the first product and the last.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalise(matrix.T).T
    dot = partial(jnp.matmul, precision=lax.Precision.HIGHEST)  # G squares any rounding error.
    matrix /= jnp.linalg.norm(matrix) + 1e-20
    gram = dot(lax.optimization_barrier(matrix.T), matrix)
    identity, factors = jnp.eye(len(gram)), []
    for _ in range(_ITERATIONS):
        factors.append(factor := _A * identity + _B * gram + _C * dot(gram, gram))
        gram = dot(dot(factor, gram), factor)
    return dot(matrix, reduce(dot, factors))
