"""Muon's Newton-Schulz iteration (Jordan et al., 2024), run on the small Gram matrix."""

from functools import reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from digits_jax.ops.dense import transposed_matmul

Matrix = Float[Array, "rows columns"]

_A, _B, _C = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5


def newton_schulz(matrix: Matrix) -> Matrix:
    """The matrix with the same singular vectors, and singular values near 1.

    Each iteration is X <- X P, where P = a + b G + c G^2 and G = X^T X. Then G <- P G P, so the
    long side of X enters only the first product and the last.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return newton_schulz(matrix.T).T
    matrix /= jnp.linalg.norm(matrix) + 1e-20
    with jax.default_matmul_precision("highest"):  # G squares any rounding error.
        gram, factors = transposed_matmul(matrix, matrix), []
        for _ in range(_ITERATIONS):
            factors.append(factor := _A * jnp.eye(len(gram)) + _B * gram + _C * (gram @ gram))
            gram = factor @ gram @ factor
        return matrix @ reduce(jnp.matmul, factors)
