"""The record recipes' step, against one made of `lax` and Optax alone."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from numpy.testing import assert_allclose

from digits_jax.training.batches import batch_rows
from tests.equivalence.test_networks import Ours, assert_same_change

UNCHANGED = {f"augment.{name}": 0 for name in ("rotation", "zoom", "shift")}
STEPS = 4


def plain_logits(model, weights, x):
    def normed(x, name):
        axes = tuple(range(x.ndim - 1))
        x = (x - x.mean(axes)) / jnp.sqrt(x.var(axes) + 1e-5)
        return jnp.maximum(x * weights[f"{name}.scale"] + weights[f"{name}.bias"], 0)

    for index in range(len(model.filters)):
        x = lax.conv_general_dilated(
            x,
            weights[f"blocks.{index}.kernel"],
            (1, 1) if index else (model.stride,) * 2,
            model.conv_padding,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        window = (1, *[2 ** model.pool_after.count(index + 1)] * 2, 1)
        x = normed(
            lax.reduce_window(x, -jnp.inf, lax.max, window, window, "SAME"), f"blocks.{index}.norm"
        )
    x = x.reshape(len(x), -1)
    if model.hidden_sizes:
        x = normed(x @ weights["head.hidden.0.kernel"], "head.norms.0")
    return x @ weights["head.output.kernel"] + weights["head.output.bias"]


def as_matrices(kernels):
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), kernels)


def plain_losses(config, weights, batches):
    """It changes `weights`, where each kernel is a matrix for Optax's Muon."""
    settings, shapes = config.optimizer, {name: array.shape for name, array in weights.items()}
    params = {n: w.reshape(-1, w.shape[-1]) if w.ndim > 1 else w for n, w in weights.items()}
    directions = optax.partition(
        {
            True: optax.chain(
                optax.trace(settings.momentum, nesterov=True),
                optax.contrib.scale_by_muon(
                    beta=0, nesterov=False, eps=1e-20, weight_dimension_numbers=as_matrices
                ),
                optax.stateless_with_tree_map(
                    lambda way, _: settings.muon_scale * max(way.shape) ** 0.5 * way
                ),
            ),
            False: optax.scale_by_adam(settings.momentum, settings.beta2),
        },
        {name: "kernel" in name and "output" not in name for name in params},
    )
    optimizer = optax.chain(
        directions,
        optax.add_decayed_weights(
            settings.weight_decay, {name: "kernel" in name for name in params}
        ),
        optax.scale_by_learning_rate(optax.linear_schedule(settings.learning_rate, 0, STEPS)),
    )

    def loss(params, x, labels):
        logits = plain_logits(config.model, {n: p.reshape(shapes[n]) for n, p in params.items()}, x)
        logs, smoothing = jax.nn.log_softmax(logits), config.train.label_smoothing
        return -(1 - smoothing) * logs[jnp.arange(len(x)), labels].mean() - smoothing * logs.mean()

    @jax.jit
    def step(params, state, x, labels):
        value, grads = jax.value_and_grad(loss)(params, x, labels)
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state, value

    state, losses = optimizer.init(params), []
    for batch in batches:
        params, state, value = step(params, state, *batch)
        losses.append(value)
    weights |= {name: np.reshape(param, shapes[name]) for name, param in params.items()}
    return losses


def noisy(digits):
    """Noise breaks the ties of a blank background, where rounding would pick the maximum."""
    noise = np.random.default_rng(0).uniform(0, 25, digits[0].shape)
    return (0.9 * digits[0] + noise).astype(np.float32), digits[1]


def trained(weights):
    """A bias before BatchNorm has no gradient but rounding, which Adam then follows."""
    return {n: w for n, w in weights.items() if not n.endswith(("mean", "var", "hidden.0.bias"))}


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "devices"), [("mnist_fast", 1), ("svhn_fast", 2)])
def test_losses_and_weights(recipe, devices, digits):
    ours = Ours(
        recipe, noisy(digits), {"train.epochs": 1, "optimizer.learning_rate": 1e-3, **UNCHANGED}
    )
    start, inputs = trained(ours.weights()), ours.split.images / 255
    if ours.config.preprocess.standardise:
        inputs -= inputs.mean((1, 2), keepdims=True)
        inputs /= inputs.std((1, 2), keepdims=True) + 1 / 255
    rows, weights = batch_rows("reshuffle", 0, 192, 48, range(STEPS)), dict(start)
    with jax.numpy_rank_promotion("allow"):
        expected = plain_losses(
            ours.config, weights, zip(inputs[rows], ours.split.labels[rows], strict=True)
        )

    assert_allclose(ours.train()[0], expected, rtol=1e-4)
    assert_same_change(trained(ours.weights()), weights, start, 2e-2)
    if jax.default_backend() == "cpu":
        assert len(ours.state.step.devices()) == devices


@pytest.mark.peers
@pytest.mark.parametrize("recipe", ["mnist_fast", "svhn_fast"])
def test_the_pytorch_form_of_the_recipe(recipe, digits):
    torch = pytest.importorskip("torch")
    from benchmarks.baselines.pytorch import convnet as peer

    ours = Ours(
        recipe, noisy(digits), {"train.epochs": 1, "optimizer.learning_rate": 1e-3, **UNCHANGED}
    )
    config, images = ours.config.to_dict(), torch.tensor(ours.split.images)
    model = peer.build(config, peer.preprocess(config, images))
    kernels = [array for name, array in ours.weights().items() if name.endswith("kernel")]
    with torch.no_grad():
        for theirs, kernel in zip(
            (p for p in model.parameters() if p.ndim > 1), kernels, strict=True
        ):
            theirs.copy_(
                torch.tensor(kernel.transpose(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T)
            )
        model[-1].bias.zero_()
    rows, labels = (
        batch_rows("reshuffle", 0, 192, 48, range(STEPS)),
        torch.tensor(ours.split.labels).long(),
    )
    losses = peer.train(config, model, zip(images[rows], labels[rows], strict=True), STEPS)
    assert_allclose(list(losses), ours.train()[0], rtol=1e-4)
