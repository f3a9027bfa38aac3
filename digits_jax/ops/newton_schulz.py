"""The Newton-Schulz iteration, with which the Muon optimizer evens out its updates.

A matrix stretches some directions more than others, and its singular values are those amounts.
Muon (Jordan et al., 2024) replaces the update of each weight matrix by one with the same directions
and with every singular value near 1. That is called orthogonalising it. The iteration gets there
with matrix products alone, by applying a polynomial to the singular values a few times.
"""

from functools import reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from digits_jax.ops.dense import transposed_matmul

Matrix = Float[Array, "rows columns"]

# Each iteration turns a singular value s into a s + b s^3 + c s^5. These are Muon's a, b and c.
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_EPSILON = 1e-20  # This keeps a matrix of zeros from dividing by zero.


def newton_schulz(matrix: Matrix) -> Matrix:
    """Orthogonalise a matrix approximately.

    One iteration replaces X by X P, where P = a I + b G + c G^2, and G = X^T X is called the Gram
    matrix. The next G is P G P, so we can iterate on the small, square G alone. The long side of X
    then enters only the first product and the last.

    Args:
        matrix: Any matrix.

    Returns:
        A matrix of the same shape and with the same singular vectors, whose singular values are
        near 1.
    """
    rows, columns = matrix.shape
    if rows < columns:
        return newton_schulz(matrix.T).T

    a, b, c = _COEFFICIENTS
    matrix /= jnp.linalg.norm(matrix) + _EPSILON  # No singular value may start above 1.
    with jax.default_matmul_precision("highest"):  # The Gram matrix squares any rounding error.
        gram = transposed_matmul(matrix, matrix)
        factors = []
        for _ in range(_ITERATIONS):
            factor = a * jnp.eye(columns) + b * gram + c * (gram @ gram)
            factors.append(factor)
            gram = factor @ gram @ factor
        return matrix @ reduce(jnp.matmul, factors)
