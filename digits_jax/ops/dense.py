"""A dense layer's matrix product, in the layouts that XLA's CPU kernels are fast for."""

import jax
from jax import lax
from jaxtyping import Array, Float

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

    return lax.platform_dependent(inputs, kernel, cpu=tuned, default=lax.dot)


def _forward(inputs: Inputs, kernel: Kernel) -> tuple[Outputs, tuple[Inputs, Kernel]]:
    return matmul(inputs, kernel), (inputs, kernel)


def _backward(saved: tuple[Inputs, Kernel], grad: Outputs) -> tuple[Inputs, Kernel]:
    def tuned(inputs: Inputs, grad: Outputs) -> Kernel:
        narrow = grad.shape[1] < min(_FULL_WIDTH, inputs.shape[1])
        return _pin(_pin(grad.T) @ inputs).T if narrow else _pin(inputs.T) @ grad

    inputs, kernel = saved
    kernel_grad = lax.platform_dependent(inputs, grad, cpu=tuned, default=lambda x, g: x.T @ g)
    return grad @ kernel.T, kernel_grad


def _pin(matrix: Array) -> Array:
    """Stop XLA from folding a transpose into the product: a transposed left side is slow."""
    return lax.optimization_barrier(matrix)


matmul.defvjp(_forward, _backward)
