"""Tuned operations, and their gradients, against `lax`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from digits_jax.ops import winograd
from digits_jax.ops.backends import tracing
from digits_jax.ops.convolution import convolve
from digits_jax.ops.dense import matmul
from digits_jax.ops.pooling import max_pool
from digits_jax.ops.windows import explicit_padding


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def paddings(most):
    return st.sampled_from(["SAME", "VALID"]) | st.tuples(pairs(0, most), pairs(0, most))


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_same_with_gradients(tuned, plain, *inputs):
    shape = jax.eval_shape(plain, *inputs).shape
    assume(0 not in shape)

    def value_and_gradients(function):
        value, pull_back = jax.vjp(function, *inputs)
        return value, *pull_back(normal(*shape))

    got, expected = jax.jit(lambda: (value_and_gradients(tuned), value_and_gradients(plain)))()
    for ours, theirs in zip(got, expected, strict=True):
        assert ours.shape == theirs.shape
        assert_allclose(ours, theirs, atol=1e-5 * max(1, abs(theirs).max()))


@pytest.mark.slow
@given(
    pairs(1, 13), pairs(1, 5), pairs(1, 4), paddings(6), pairs(1, 2), pairs(1, 5), st.integers(1, 4)
)
@example((28, 28), (5, 5), (2, 2), "SAME", (1, 1), (1, 32), 3)
@example((7, 7), (5, 5), (2, 2), "SAME", (1, 1), (32, 64), 181)  # Large enough to be cut up.
@example((9, 8), (1, 2), (3, 4), "VALID", (1, 1), (2, 3), 1)
@example((9, 8), (3, 2), (2, 1), ((-1, 2), (1, -2)), (1, 1), (2, 3), 2)
def test_convolution(size, window, strides, padding, dilation, widths, batch):
    def plain(images, kernel):
        numbers = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(images, kernel, strides, padding, None, dilation, numbers)

    assert_same_with_gradients(
        lambda images, kernel: convolve(images, kernel, strides, padding, dilation),
        plain,
        normal(batch, *size, widths[0]),
        normal(*window, *widths),
    )


@settings(max_examples=6)
@given(pairs(3, 9), paddings(2))
@example((8, 8), "SAME")
@example((6, 6), "VALID")
@example((7, 5), ((2, -1), (0, 3)))
def test_winograd(size, padding):
    pads = explicit_padding(padding, size, (3, 3), (1, 1))
    numbers = ("NHWC", "HWIO", "NHWC")
    assert_same_with_gradients(
        partial(winograd.convolve, pads),
        lambda x, kernel: lax.conv_general_dilated(x, kernel, (1, 1), pads, None, None, numbers),
        normal(3, *size, 5),
        normal(3, 3, 5, 7),
    )


@pytest.mark.parametrize(
    ("side", "width", "direct"), [(8, 64, False), (32, 64, True), (8, 4, True)]
)
def test_winograd_is_for_small_wide_maps_on_a_cpu(side, width, direct):
    traced = jax.jit(convolve).trace(normal(64, side, side, width), normal(3, 3, width, width))
    for platform, expected in (("cpu", direct), ("cuda", True)):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert ("stablehlo.convolution" in text) == expected


@pytest.mark.slow
@given(pairs(1, 11), pairs(1, 4), pairs(1, 4), paddings(1), st.booleans())
@example((7, 7), (2, 2), (2, 2), "SAME", True)
@example((7, 7), (2, 2), (2, 2), "VALID", True)
@example((8, 9), (3, 3), (2, 2), ((1, 1), (1, 1)), True)
def test_max_pool(size, window, strides, padding, tied):
    assume(isinstance(padding, str) or min(window) > 1)  # No window lies wholly in the padding.
    images = normal(2, *size, 3)

    def plain(images):
        pads = padding if isinstance(padding, str) else ((0, 0), *padding, (0, 0))
        return lax.reduce_window(images, -jnp.inf, lax.max, (1, *window, 1), (1, *strides, 1), pads)

    assert_same_with_gradients(
        lambda images: max_pool(images, window, strides, padding),
        plain,
        np.sign(images) if tied else images,
    )


def test_the_first_of_tied_maxima_takes_the_gradient():
    images = jnp.array([[0.0, 0, 1, 5], [0, 0, 5, 5]]).reshape(1, 2, 4, 1)
    gradient = jax.grad(lambda x: max_pool(x).sum())(images)
    assert_array_equal(gradient.reshape(2, 4), [[1, 0, 0, 1], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (300, 400, 50), (7, 30, 100), (64, 300, 10), (5, 3, 9)]
)
def test_matmul(sizes):
    batch, inputs, outputs = sizes
    x, kernel, grad = normal(batch, inputs), normal(inputs, outputs), normal(batch, outputs) + 1
    value, pull_back = jax.vjp(jax.jit(matmul), x, kernel)
    for ours, theirs in zip(
        (value, *pull_back(grad)), (x @ kernel, grad @ kernel.T, x.T @ grad), strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-5 * abs(theirs).max())


@pytest.mark.parametrize(
    ("platform", "own_pooling"), [("cpu", False), ("cuda", True), ("tpu", True)]
)
def test_accelerators_get_the_backends_own_operations(platform, own_pooling):
    def loss(images, kernel):
        return max_pool(convolve(images, kernel, (2, 2))).sum()

    gradient = jax.jit(jax.grad(loss, (0, 1)))
    text = jax.export.export(gradient, platforms=[platform])(
        normal(2, 8, 8, 3), normal(3, 3, 3, 4)
    ).mlir_module()
    assert ("select_and_scatter" in text) == own_pooling
    assert ("lhs_dilate = [2, 2]" in text) == own_pooling


@pytest.mark.parametrize(("sides", "padding"), [((7, 7), "SAME"), ((8, 7), "VALID")])
def test_winograd_by_axis(sides, padding):
    rng = np.random.default_rng(0)
    images, kernel = (
        rng.standard_normal(s, np.float32) for s in ((32, *sides, 32), (3, 3, 32, 40))
    )
    assert winograd.pays_by_axis(images, kernel)
    with tracing(predicting=True):
        ours = jax.jit(lambda x, k: convolve(x, k, padding=padding))(images, kernel)
    plain = lax.conv_general_dilated(
        images, kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    assert_allclose(ours, plain, atol=5e-4)
