"""A dense layer's matrix product and its gradients, arranged to be fast on a CPU.

XLA's CPU routine for a matrix product is slow in two cases: when the result has few columns, and
when the left matrix has to be read as its transpose. Since A B = (B^T A^T)^T, a result with few
columns can be computed as one with few rows instead. And a left matrix can be transposed in a step
of its own, before the product.
"""

from jax import lax
from jaxtyping import Array, Float

from digits_jax.ops.backends import choose_by_backend
from digits_jax.ops.derivatives import with_gradients

Inputs = Float[Array, "batch inputs"]
Kernel = Float[Array, "inputs outputs"]
Outputs = Float[Array, "batch outputs"]

# XLA's routine fills this many columns at once, so part of its work on a narrower result is wasted.
_FULL_WIDTH = 64
# A layer's product is transposed only if its inputs have at least this many rows and columns.
_MIN_SIDE_TO_TRANSPOSE = 4 * _FULL_WIDTH


def matmul(inputs: Inputs, kernel: Kernel) -> Outputs:
    """Compute `inputs @ kernel`.

    Args:
        inputs: A matrix of shape (batch, inputs).
        kernel: The layer's weights, of shape (inputs, outputs).

    Returns:
        A matrix of shape (batch, outputs).
    """
    return _multiply_with_gradients(inputs, kernel)


def transposed_matmul(left: Inputs, right: Outputs) -> Kernel:
    """Compute `left.T @ right`.

    Args:
        left: A matrix of shape (rows, m).
        right: A matrix of shape (rows, n).

    Returns:
        A matrix of shape (m, n).
    """

    def tuned(left: Inputs, right: Outputs) -> Kernel:
        is_narrow = right.shape[1] < min(_FULL_WIDTH, left.shape[1])
        if is_narrow:
            return materialise(materialise(right.T) @ left).T
        return materialise(left.T) @ right

    return choose_by_backend(left, right, cpu=tuned, plain=lambda left, right: left.T @ right)


def materialise(array: Array) -> Array:
    """Make XLA compute an array as it is written, in a step of its own.

    XLA would otherwise merge a transpose into the product beside it, and undo our arrangement.

    Args:
        array: Any array.

    Returns:
        The same values.
    """
    return lax.optimization_barrier(array)


def _multiply(inputs: Inputs, kernel: Kernel) -> Outputs:
    """Compute `inputs @ kernel`, and on a CPU transpose a large product with a narrow result."""

    def tuned(inputs: Inputs, kernel: Kernel) -> Outputs:
        is_narrow = kernel.shape[1] < _FULL_WIDTH
        if is_narrow and min(inputs.shape) >= _MIN_SIDE_TO_TRANSPOSE:
            return materialise(materialise(kernel.T) @ inputs.T).T
        return inputs @ kernel

    return choose_by_backend(inputs, kernel, cpu=tuned, plain=lax.dot)


def _input_gradient(inputs: Inputs, kernel: Kernel, grad: Outputs) -> Inputs:
    """Give the gradient with respect to the inputs, from `grad`, that of the outputs."""
    return grad @ kernel.T


def _kernel_gradient(inputs: Inputs, kernel: Kernel, grad: Outputs) -> Kernel:
    """Give the gradient with respect to the kernel, from `grad`, that of the outputs."""
    return transposed_matmul(inputs, grad)


_multiply_with_gradients = with_gradients(
    _multiply, [_input_gradient, _kernel_gradient], is_linear=True
)
