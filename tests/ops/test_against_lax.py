"""The tuned operations and their gradients, compared with JAX's own, which are in `jax.lax`.

A test marked `@given` runs on many shapes that the Hypothesis library makes up, and on each
`@example`.
"""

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
from digits_jax.ops.windows import resolve_padding

NHWC = ("NHWC", "HWIO", "NHWC")  # The order of the axes in the images, the kernel and the result.


def pairs(low, high):
    """Describe to Hypothesis a pair of whole numbers, each from `low` to `high`."""
    return st.tuples(st.integers(low, high), st.integers(low, high))


def paddings(most):
    """Describe to Hypothesis a padding: a name, or up to `most` pixels on each side."""
    return st.sampled_from(["SAME", "VALID"]) | st.tuples(pairs(0, most), pairs(0, most))


def normal(*shape):
    """Draw a random array, which is always the same for one shape."""
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_same_with_gradients(tuned, plain, *inputs):
    """Check that two functions agree in their result, and in the gradient of each input."""
    shape = jax.eval_shape(plain, *inputs).shape
    assume(0 not in shape)

    def value_and_gradients(function):
        value, backward = jax.vjp(function, *inputs)
        return value, *backward(normal(*shape))

    got, expected = jax.jit(lambda: (value_and_gradients(tuned), value_and_gradients(plain)))()
    for ours, theirs in zip(got, expected, strict=True):
        assert ours.shape == theirs.shape
        assert_allclose(ours, theirs, atol=1e-5 * max(1, abs(theirs).max()))


@pytest.mark.slow
@given(
    pairs(1, 13), pairs(1, 5), pairs(1, 4), paddings(6), pairs(1, 2), pairs(1, 5), st.integers(1, 4)
)
@example((28, 28), (5, 5), (2, 2), "SAME", (1, 1), (1, 32), 3)
@example((7, 7), (5, 5), (2, 2), "SAME", (1, 1), (32, 64), 181)  # Its batch is split into pieces.
@example((9, 8), (1, 2), (3, 4), "VALID", (1, 1), (2, 3), 1)
@example((9, 8), (3, 2), (2, 1), ((-1, 2), (1, -2)), (1, 1), (2, 3), 2)
def test_convolution(size, window, strides, padding, dilation, widths, batch):
    channels, filters = widths

    def plain(images, kernel):
        return lax.conv_general_dilated(images, kernel, strides, padding, None, dilation, NHWC)

    assert_same_with_gradients(
        lambda images, kernel: convolve(images, kernel, strides, padding, dilation),
        plain,
        normal(batch, *size, channels),
        normal(*window, channels, filters),
    )


@settings(max_examples=6)
@given(pairs(3, 9), paddings(2))
@example((8, 8), "SAME")
@example((6, 6), "VALID")
@example((7, 5), ((2, -1), (0, 3)))
def test_winograd(size, padding):
    pads = resolve_padding(padding, size, (3, 3), (1, 1))
    assert_same_with_gradients(
        partial(winograd.convolve, pads),
        lambda x, kernel: lax.conv_general_dilated(x, kernel, (1, 1), pads, None, None, NHWC),
        normal(3, *size, 5),
        normal(3, 3, 5, 7),
    )


@pytest.mark.parametrize(
    ("side", "channels", "direct"), [(8, 64, False), (32, 64, True), (8, 4, True)]
)
def test_winograd_is_for_small_images_with_many_channels_on_a_cpu(side, channels, direct):
    images = normal(64, side, side, channels)
    kernel = normal(3, 3, channels, channels)
    traced = jax.jit(convolve).trace(images, kernel)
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
    x = normal(batch, inputs)
    kernel = normal(inputs, outputs)
    grad = normal(batch, outputs) + 1
    value, backward = jax.vjp(jax.jit(matmul), x, kernel)
    got = (value, *backward(grad))
    expected = (x @ kernel, grad @ kernel.T, x.T @ grad)
    for ours, theirs in zip(got, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-5 * abs(theirs).max())


@pytest.mark.parametrize(
    ("platform", "uses_plain"), [("cpu", False), ("cuda", True), ("tpu", True)]
)
def test_accelerators_get_the_backends_own_operations(platform, uses_plain):
    def loss(images, kernel):
        return max_pool(convolve(images, kernel, (2, 2))).sum()

    gradient = jax.jit(jax.grad(loss, (0, 1)))
    export = jax.export.export(gradient, platforms=[platform])
    text = export(normal(2, 8, 8, 3), normal(3, 3, 3, 4)).mlir_module()
    # These are how JAX writes the gradients of pooling, and of a convolution with a stride.
    assert ("select_and_scatter" in text) == uses_plain
    assert ("lhs_dilate = [2, 2]" in text) == uses_plain


@pytest.mark.parametrize(("sides", "padding"), [((7, 7), "SAME"), ((8, 7), "VALID")])
def test_winograd_by_axis(sides, padding):
    rng = np.random.default_rng(0)
    images = rng.standard_normal((32, *sides, 32), np.float32)
    kernel = rng.standard_normal((3, 3, 32, 40), np.float32)
    assert winograd.is_faster_by_axis(images, kernel, predicting=True)
    with tracing(predicting=True):
        ours = jax.jit(lambda x, k: convolve(x, k, padding=padding))(images, kernel)
    plain = lax.conv_general_dilated(images, kernel, (1, 1), padding, dimension_numbers=NHWC)
    assert_allclose(ours, plain, atol=5e-4)


@pytest.mark.parametrize("sides", [(4, 18), (8, 16)])
def test_a_readers_strips_and_their_gradients(sides):
    rng = np.random.default_rng(0)
    images = rng.standard_normal((32, *sides, 32), np.float32)
    kernel = rng.standard_normal((3, 3, 32, 40), np.float32) / 17
    grad = rng.standard_normal((32, *sides, 40), np.float32)
    assert winograd.is_faster_by_axis(images, kernel, predicting=False)

    def with_gradients(function):
        output, backward = jax.vjp(function, images, kernel)
        return output, *backward(grad)

    def plain(x, k):
        return lax.conv_general_dilated(x, k, (1, 1), "SAME", dimension_numbers=NHWC)

    ours = jax.jit(lambda: with_gradients(convolve))()
    for found, expected in zip(ours, with_gradients(plain), strict=True):
        assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("height", [4, 5])
def test_pooling_only_the_height_with_ties(height):
    images = np.random.default_rng(0).integers(0, 3, (2, height, 5, 3)).astype(np.float32)

    def plain(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 2, 1, 1), (1, 2, 1, 1), "VALID")

    ours, backward = jax.vjp(lambda x: max_pool(x, (2, 1)), images)
    expected, plain_backward = jax.vjp(plain, images)
    grad = normal(*expected.shape)
    assert_allclose(ours, expected)
    assert_allclose(backward(grad), plain_backward(grad))
