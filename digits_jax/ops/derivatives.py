"""Give a function hand-written gradients, without losing JAX's other ways to differentiate it.

JAX differentiates in two directions:

- Forward mode (`jax.jvp`) takes a small change of an input, called a tangent, and gives the change
  of the output. That step is a linear map.
- Reverse mode (`jax.grad`) takes the gradient of a loss with respect to the output, and gives its
  gradient with respect to the input. That step is the transpose of the same linear map, and JAX
  gets it by transposing the forward-mode program, one operation at a time.

Training needs our own, faster code for the second step. `jax.custom_vjp` is the usual way to supply
it, but it makes forward mode an error, and with it `jax.jacfwd` and `jax.hessian`. So this module
makes the linear map a primitive: an operation that JAX doesn't look inside, and that comes with a
rule for each thing JAX may do to it. Its rule for transposing calls our code.

Ordinary training only ever transposes the primitive, so it is never in the compiled program.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

ArrayFunction = Callable[..., Array]


def with_gradients(
    function: ArrayFunction, gradients: Sequence[ArrayFunction], *, is_linear: bool
) -> ArrayFunction:
    """Make reverse mode use hand-written gradients for a function.

    Args:
        function: Takes one or more arrays, and returns one array.
        gradients: One function for each input. It is called as `gradient(*inputs, grad)`, where
            `grad` is the gradient with respect to the output. It returns the gradient with respect
            to its own input.
        is_linear: Whether `function` is linear in each input while the others are held still, as a
            matrix product is. Forward mode then calls the function itself, with a tangent in place
            of an input.

    Returns:
        A function with the same results, which JAX can differentiate in both modes, to any order.
    """

    @jax.custom_jvp
    def wrapped(*inputs: Array) -> Array:
        return function(*inputs)

    def forward(position: int, tangent: Array, *inputs: Array) -> Array:
        """Turn a change of the input at `position` into the change of the output."""
        if is_linear:
            return wrapped(*inputs[:position], tangent, *inputs[position + 1 :])
        # Transpose our own gradient. The two modes then agree even where the derivative is a
        # matter of choice, as it is at the tied maxima of a pooling.
        any_grad = jnp.zeros_like(function(*inputs))
        _, transposed = jax.vjp(partial(gradients[position], *inputs), any_grad)
        return transposed(tangent)[0]

    def backward(position: int, grad: Array, *inputs: Array) -> Array:
        """Turn the output's gradient into the gradient of the input at `position`."""
        return gradients[position](*inputs, grad)

    def jvp_rule(inputs: Sequence[Array], tangents: Sequence[Any]) -> tuple[Array, Array]:
        """Give the output, and the sum of the changes that the inputs cause in it."""
        output = wrapped(*inputs)
        changes = []
        for position, tangent in enumerate(tangents):
            if isinstance(tangent, SymbolicZero):  # This input is held still.
                continue
            maps = {"forward": partial(forward, position), "backward": partial(backward, position)}
            changes.append(_linear_map.bind(tangent, output, *inputs, **maps))
        return output, reduce(jnp.add, changes)

    wrapped.defjvp(jvp_rule, symbolic_zeros=True)
    return wrapped


# The primitive's arguments are `(tangent, output, *inputs)`, and it is linear in `tangent`.
# `output` is there only to tell the result's shape and type.
_linear_map = Primitive("linear_map")


def _evaluate(
    tangent: Array, output: Array, *inputs: Array, forward: ArrayFunction, backward: ArrayFunction
) -> Array:
    """Compute the linear map."""
    return forward(tangent, *inputs)


def _result_type(tangent: Any, output: Any, *inputs: Any, **maps: ArrayFunction) -> Any:
    """Give the shape and type of the result, which are those of the function's output."""
    return output


def _transpose(
    grad: Any,
    tangent: Any,
    output: Array,
    *inputs: Array,
    forward: ArrayFunction,
    backward: ArrayFunction,
) -> list[Array | None]:
    """Give the gradient of each argument for reverse mode. Only `tangent` has one."""
    tangent_grad = None if isinstance(grad, ad.Zero) else backward(grad, *inputs)
    return [tangent_grad, None] + [None] * len(inputs)


def _differentiate(
    arguments: Sequence[Array],
    tangents: Sequence[Any],
    *,
    forward: ArrayFunction,
    backward: ArrayFunction,
) -> tuple[Array, Array]:
    """Differentiate the linear map itself, which second and higher derivatives need."""
    tangents = [ad.instantiate_zeros(tangent) for tangent in tangents]
    evaluate = partial(_evaluate, forward=forward, backward=backward)
    return jax.jvp(evaluate, list(arguments), tangents)


def _vectorise(
    arguments: Sequence[Array], axes: Sequence[int | None], **maps: ArrayFunction
) -> tuple[Array, int]:
    """Apply `jax.vmap` to the linear map, and give the result and its mapped axis."""
    pairs = zip(arguments, axes, strict=True)
    size = next(argument.shape[axis] for argument, axis in pairs if axis is not None)
    tangent, output, *inputs = arguments
    tangent_axis, output_axis, *input_axes = axes
    tangent = batching.bdim_at_front(tangent, tangent_axis, size)
    output = batching.bdim_at_front(output, output_axis, size)
    maps = {name: jax.vmap(function, (0, *input_axes)) for name, function in maps.items()}
    return _linear_map.bind(tangent, output, *inputs, **maps), 0


_linear_map.def_impl(_evaluate)  # Outside `jax.jit`.
mlir.register_lowering(_linear_map, mlir.lower_fun(_evaluate, multiple_results=False))  # Inside it.
_linear_map.def_abstract_eval(_result_type)
ad.primitive_transposes[_linear_map] = _transpose
ad.primitive_jvps[_linear_map] = _differentiate
batching.primitive_batchers[_linear_map] = _vectorise
