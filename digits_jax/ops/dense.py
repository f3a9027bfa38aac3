"""A dense layer's matrix product, in the layouts that XLA's CPU kernels are fast for."""

import jax
from jax import lax
from jaxtyping import Array, Float

from digits_jax.ops.backends import tuned_on_cpu

Inputs = Float[Array, "batch inputs"]
Kernel = Float[Array, "inputs outputs"]
Outputs = Float[Array, "batch outputs"]

# The kernels fill this many columns at once, and idle on a narrower result.
_FULL_WIDTH = 64


@jax.custom_vjp
def matmul(inputs: Inputs, kernel: Kernel) -> Outputs:
    """`inputs @ kernel`."""

    def tuned(inputs: Inputs, kernel: Kernel) -> Outputs:
        narrow = kernel.shape[1] < _FULL_WIDTH <= min(inputs.shape) // 4
        return _pin(_pin(kernel.T) @ inputs.T).T if narrow else inputs @ kernel

    return tuned_on_cpu(tuned, lax.dot, inputs, kernel)


def _forward(inputs: Inputs, kernel: Kernel) -> tuple[Outputs, tuple[Inputs, Kernel]]:
    return matmul(inputs, kernel), (inputs, kernel)


def _backward(saved: tuple[Inputs, Kernel], grad: Outputs) -> tuple[Inputs, Kernel]:
    inputs, kernel = saved
    return grad @ kernel.T, transposed_matmul(inputs, grad)


def transposed_matmul(left: Inputs, right: Outputs) -> Kernel:
    """`left.T @ right`."""

    def tuned(left: Inputs, right: Outputs) -> Kernel:
        narrow = right.shape[1] < min(_FULL_WIDTH, left.shape[1])
        return _pin(_pin(right.T) @ left).T if narrow else _pin(left.T) @ right

    return tuned_on_cpu(tuned, lambda x, y: x.T @ y, left, right)


def _pin(matrix: Array) -> Array:
    """Stop XLA from folding a transpose into the product: a transposed left side is slow."""
    return lax.optimization_barrier(matrix)


matmul.defvjp(_forward, _backward)
