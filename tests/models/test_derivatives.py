"""Forward mode and higher derivatives of the tuned layers, compared with plain JAX.

digits_jax/ops/derivatives.py explains the two modes. A Hessian is the matrix of second derivatives.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

import digits_jax
from digits_jax.models.layers import Conv, Linear, max_pool, tune
from digits_jax.ops import winograd
from digits_jax.ops.convolution import convolve
from digits_jax.ops.dense import matmul
from digits_jax.runtime.placement import AXIS
from tests.ops.test_against_lax import NHWC, normal

slow = pytest.mark.slow


def assert_trees_close(ours, expected, tolerance=1e-4):
    """Check that two nests of arrays hold nearly the same values."""
    for got, wanted in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        assert got.shape == wanted.shape
        assert_allclose(got, wanted, atol=tolerance * max(1, abs(wanted).max()))


def plain_convolve(images, kernel, strides=(1, 1)):
    return lax.conv_general_dilated(images, kernel, strides, "SAME", dimension_numbers=NHWC)


def plain_pool(images):
    return nnx.max_pool(images, (2, 2), (2, 2), "SAME")


# Each entry has our version, the plain version, and the shapes of their two inputs.
OPERATIONS = {
    "convolution": (
        partial(convolve, strides=(2, 2)),
        partial(plain_convolve, strides=(2, 2)),
        [(2, 5, 4, 2), (3, 3, 2, 3)],
    ),
    "winograd": (
        partial(winograd.convolve, ((1, 1), (1, 1))),
        plain_convolve,
        [(2, 5, 4, 2), (3, 3, 2, 3)],
    ),
    "matmul": (matmul, jnp.matmul, [(4, 5), (5, 3)]),
    "pooling": (
        lambda images, scale: max_pool(images * scale, padding="SAME"),
        lambda images, scale: plain_pool(images * scale),
        [(2, 5, 4, 2), (1, 1, 4, 2)],
    ),
}


def jvp_of(function):
    """Differentiate in forward mode, along a direction that depends on the inputs."""
    return lambda inputs: jax.jvp(function, (inputs,), (jax.tree.map(jnp.cos, inputs),))[1]


def vmap_of(function):
    """Map over the last axis of a stack of first inputs, and share the second."""

    def mapped(inputs):
        first, second = inputs
        stack = jnp.stack([first, first + 1], axis=-1)
        return jax.vmap(lambda one: function((one, second)), in_axes=-1)(stack).sum()

    return mapped


DERIVATIVES = {
    "jvp": jvp_of,
    "jacfwd": jax.jacfwd,
    "hessian": jax.hessian,
    "grad of jvp": lambda loss: jax.grad(jvp_of(loss)),
    "jvp of grad": lambda loss: jvp_of(jax.grad(loss)),
    "jacrev of grad": lambda loss: jax.jacrev(jax.grad(loss)),
    "grad of vmap": lambda loss: jax.grad(vmap_of(loss)),
    "vmap of jvp": lambda loss: vmap_of(jvp_of(loss)),
    "third order": lambda loss: jvp_of(jax.grad(jvp_of(loss))),
    "jvp of grad of checkpoint": lambda loss: jvp_of(jax.grad(jax.checkpoint(loss))),
}


def compare_derivatives(operation, derivative, compile_ours=jax.jit):
    """Check one of `DERIVATIVES` on one of `OPERATIONS`. A sine makes the loss curved."""
    ours, plain, shapes = OPERATIONS[operation]
    inputs = tuple(normal(*shape) / 2 for shape in shapes)

    def differentiate(function):
        return DERIVATIVES[derivative](lambda inputs: jnp.sin(function(*inputs)).sum())

    expected = jax.jit(differentiate(plain))(inputs)
    assert_trees_close(compile_ours(differentiate(ours))(inputs), expected)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_hessians(operation):
    compare_derivatives(operation, "hessian")


@slow
@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("derivative", [name for name in DERIVATIVES if name != "hessian"])
def test_other_derivatives(operation, derivative):
    compare_derivatives(operation, derivative)


@slow
@pytest.mark.parametrize("operation", OPERATIONS)
def test_derivatives_without_jit(operation):
    compare_derivatives(operation, "grad of jvp", compile_ours=lambda function: function)


@pytest.mark.parametrize("window", [(2, 2), (3, 3)])
def test_both_modes_choose_the_same_of_tied_maxima(window):
    images = np.sign(normal(1, 5, 6, 1))
    pool = partial(max_pool, window=window, strides=(2, 2), padding="SAME")
    assert_array_equal(jax.jit(jax.jacfwd(pool))(images), jax.jit(jax.jacrev(pool))(images))


@pytest.mark.parametrize("derivative", ["grad of jvp", "jvp of grad", "grad of vmap"])
def test_other_gradients_keep_the_fast_order_of_axes(derivative):
    gradient = DERIVATIVES[derivative](lambda inputs: jnp.sin(convolve(*inputs)).sum())
    traced = jax.jit(gradient).trace((normal(2, 5, 4, 2), normal(3, 3, 2, 3)))
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    fast = text.count("[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]")
    assert fast == text.count("stablehlo.convolution") > 0


class Network(nnx.Module):
    """A small network, whose second convolution is wide enough for Winograd's method."""

    def __init__(self, conv, linear, pool):
        rngs = nnx.Rngs(0)
        self.first = conv(1, 64, (3, 3), rngs=rngs)
        self.second = conv(64, 64, (3, 3), rngs=rngs)
        self.output = linear(4 * 4 * 64, 3, rngs=rngs)
        self.pool = pool

    def __call__(self, images):
        x = self.second(jnp.tanh(self.pool(self.first(images))))
        return self.output(jnp.tanh(x).reshape(len(x), -1))


@slow
@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.parametrize("layers", ["public", "stock"])
def test_second_derivatives_in_a_loop_on_a_mesh(layers, devices):
    """A training step has this setting, in which a user's loss or optimizer may differentiate."""
    if jax.device_count() < devices:
        pytest.skip("There is only one device.")
    images = normal(32, 8, 8, 1)
    assert winograd.is_faster(normal(16, 4, 4, 64), normal(3, 3, 64, 64), ((1, 1), (1, 1)))

    def penalised_gradient_and_curvature(network, images):
        def loss(network):
            logits, change = jax.jvp(network, (images,), (jnp.cos(images),))
            return jnp.sin(logits).mean() + jnp.square(change).mean()

        return jax.jvp(jax.grad(loss), (network,), (network,))

    @jax.jit
    def in_a_loop(network):
        batches = lax.with_sharding_constraint(images[None], PartitionSpec(None, AXIS))
        return lax.map(partial(penalised_gradient_and_curvature, network), batches)

    stock = Network(nnx.Conv, nnx.Linear, plain_pool)
    expected = jax.jit(penalised_gradient_and_curvature)(stock, images)
    if layers == "public":
        ours = Network(Conv, Linear, max_pool)
    else:
        ours = nnx.clone(stock)
        tune(ours)
    with jax.set_mesh(Mesh(jax.devices()[:devices], (AXIS,))):
        results = in_a_loop(ours)
    assert_trees_close([np.asarray(leaf)[0] for leaf in jax.tree.leaves(results)], expected)


@slow
def test_a_loaded_model(digits):
    module = nnx.clone(digits_jax.load("handwriting").module)
    module.eval()
    graph, params, rest = nnx.split(module, nnx.Param, ...)
    images = digits[0][:2, ..., None].astype(np.float32)

    def loss(inputs):
        params, images = inputs
        logits = nnx.merge(graph, params, rest, copy=True)(images)
        return -jax.nn.log_softmax(logits)[:, 0].mean()

    def slope(inputs):
        """Work out from the gradient what `jvp_of(loss)` should give."""
        terms = jax.tree.map(lambda g, x: jnp.vdot(g, jnp.cos(x)), jax.grad(loss)(inputs), inputs)
        return sum(jax.tree.leaves(terms))

    inputs = (params, images)
    assert_trees_close(jax.jit(jvp_of(loss))(inputs), jax.jit(slope)(inputs), 1e-3)

    def loss_of_scales(scales):
        scaled = jax.tree.map(lambda weights: scales[0] * weights, params)
        return loss((scaled, scales[1] * images))

    hessian = jax.jit(jax.hessian(loss_of_scales))(jnp.ones(2))
    expected = jax.jit(jax.jacrev(jax.grad(loss_of_scales)))(jnp.ones(2))
    assert_trees_close(hessian, expected, 1e-3)
