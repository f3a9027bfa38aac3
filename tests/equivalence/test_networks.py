"""Each recipe against the float64 reference."""

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from digits_jax import load_config
from digits_jax.data.dataset import Split
from digits_jax.evaluation.eval_step import eval_step
from digits_jax.models.classifier import ModelSpec
from digits_jax.training.batches import batch_rows
from digits_jax.training.length import TrainingLength
from digits_jax.training.loop import run_chunks
from digits_jax.training.settings import Hyperparameters, StaticConfig
from digits_jax.training.train_step import initialise, train_step
from tests.equivalence import reference

RECIPES = list(reference.LAYERS)


class Ours:
    def __init__(self, recipe, digits, overrides):
        images, labels = digits[0][:192, ..., None], digits[1][:192].astype(np.int32)
        if recipe.startswith("svhn"):
            images = np.pad(images, ((0, 0), (2, 2), (2, 2), (0, 0)))
        self.split = Split(images, labels)
        self.config = load_config(recipe, {"train.batch_size": 48, **overrides})
        self.static_config = StaticConfig.of(self.config)
        self.hyper = Hyperparameters.of(self.config, TrainingLength.of(self.config, 192))
        spec = ModelSpec.of(self.config, images.shape[1:], tuple("0123456789"))
        self.graph, self.state = initialise(spec, self.static_config, self.hyper, images)

    def module(self):
        return nnx.merge(self.graph, self.state.params, self.state.model_state)

    def weights(self):
        named = self.module().named_variables().items()
        return {name[5:]: np.array(v[...]) for name, v in named if name.startswith("body.")}

    def roughen(self):
        """Weights at which every layer matters. Biases above 0 keep tied backgrounds alive."""
        rng, module = np.random.default_rng(0), self.module()
        for name, variable in module.named_variables().items():
            if name.startswith("preprocess"):
                continue
            if name.endswith("kernel"):
                spread = np.prod(variable.shape[:-1]) ** -0.5 * (
                    0.1 if "mnist" in self.config.data.source else 1
                )
                values = rng.normal(0, spread, variable.shape)
            else:
                values = rng.uniform(0.2, 1, variable.shape)
            variable.set_value(jax.numpy.asarray(values, np.float32))
        _, params, model_state = nnx.split(module, nnx.Param, ...)
        self.state = self.state._replace(params=params, model_state=model_state)

    def batches(self, network, steps):
        rows = batch_rows(self.config.train.sampling, 0, 192, 48, range(steps))
        inputs = network.inputs(self.split.images)
        return [(inputs[batch], self.split.labels[batch]) for batch in rows]

    def train(self):
        losses, rates = [], []
        for self.state, metrics in run_chunks(self.config, self.graph, self.state, self.split):  # noqa: B020
            losses += list(metrics.loss)
            rates += list(metrics.learning_rate)
        return losses, rates


def assert_same_change(ours, theirs, start, tolerance):
    """Each array moved as the reference's did, to a share of how far that moved."""
    assert ours.keys() == theirs.keys()
    for name in ours:
        error, moved = (np.linalg.norm(array - theirs[name]) for array in (ours[name], start[name]))
        assert error <= tolerance * moved + 1e-6 * np.linalg.norm(start[name]) + 1e-6, name


@pytest.mark.parametrize("recipe", RECIPES)
def test_logits_in_both_modes(recipe, digits):
    ours = Ours(recipe, digits, {})
    ours.roughen()
    network, images = reference.Network(recipe, ours.weights()), ours.split.images[:48]

    inputs = network.inputs(ours.split.images)[:48]
    logits = network.logits(inputs)
    expected = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    graph, variables = nnx.split(ours.module())
    assert_allclose(eval_step(graph, True, variables, images), expected, atol=2e-5)

    module = ours.module()
    module.train()
    expected = network.logits(inputs, training=True)
    assert_allclose(nnx.jit(lambda model: model(images))(module), expected, atol=2e-5)


@pytest.mark.parametrize("strength", [None, 5.0], ids=["published_penalty", "heavy_penalty"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_loss_and_gradients(recipe, strength, digits):
    overrides = {"optimizer.name": "sgd"} | ({"penalty.strength": strength} if strength else {})
    if recipe == "svhn_mlp":
        overrides["penalty.name"] = "first_kernel_l2"
    ours = Ours(recipe, digits, overrides)
    ours.roughen()
    network, batch = reference.Network(recipe, ours.weights(), strength), ours.split[:48]
    loss, grads = network.loss_and_gradients(network.inputs(ours.split.images)[:48], batch.labels)

    state, metrics = train_step(
        ours.graph, ours.static_config, ours.hyper, ours.state, batch.images, batch.labels
    )

    assert_allclose(metrics.loss, loss, rtol=1e-5)
    # After one step, SGD's velocity is the gradient.
    velocity = nnx.to_flat_state(state.optimizer_state["direction"].trace["body"])
    got = {".".join(map(str, path)): value[...] for path, value in velocity}
    assert got.keys() == grads.keys()
    for name, grad in grads.items():
        assert_allclose(got[name], grad, atol=2e-5 * abs(grad).max() + 1e-7, err_msg=name)


@pytest.mark.parametrize("recipe", RECIPES[:3])
def test_adam_from_the_recipes_own_start(recipe, digits):
    ours = Ours(recipe, digits, {"train.epochs": 2, "train.steps_per_epoch": 2})
    start = ours.weights()
    network = reference.Network(recipe, start)
    expected = reference.train_adam(network, ours.batches(network, 4))

    assert_allclose(ours.train()[0], expected, rtol=1e-4)
    assert_same_change(ours.weights(), network.weights, start, 2e-3)


@pytest.mark.parametrize(("recipe", "rate"), [("svhn_mlp", 2.0), ("svhn_bn", 1.0)])
def test_sgd_from_the_recipes_own_start(recipe, rate, digits):
    ours = Ours(recipe, digits, {"train.epochs": 2})
    start = ours.weights()
    network = reference.Network(recipe, start)
    epochs = reference.train_sgd(network, ours.batches(network, 4), rate, 2)

    assert_allclose(ours.train()[0], np.concatenate([losses for losses, _ in epochs]), rtol=1e-4)
    assert_same_change(ours.weights(), network.weights, start, 1e-3)


def test_plateau_schedule_in_the_loop(digits):
    ours = Ours("svhn_mlp", digits, {"train.epochs": 40, "model.dropout": 0.5})
    losses, rates = (np.reshape(values, (40, 4)) for values in ours.train())

    expected = [2.0]
    for epochs_run in range(1, 40):
        expected.append(reference.next_rate(expected[-1], losses[:epochs_run].mean(1)))
    assert expected[-1] < 2, "the run never met a plateau"
    assert_allclose(rates, np.repeat(expected, 4).reshape(40, 4), rtol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "shapes", "spread", "limit"),
    [
        ("mnist_dnn", [(784, 256), (256, 10)], 0.88e-4, 2e-4),
        ("mnist_cnn", [(5, 5, 1, 32), (1568, 1024), (1024, 10)], 0.88e-4, 2e-4),
        ("mnist_deep_cnn", [(5, 5, 1, 32), (5, 5, 32, 64), (256, 1024), (1024, 10)], 0.88e-4, 2e-4),
        ("svhn_mlp", [(1024, 50), (50, 20), (20, 10)], 0.01, 1),
        ("svhn_bn", [(1024, 50), (50, 20), (20, 10)], 0.01, 1),
    ],
)
def test_starting_weights(recipe, shapes, spread, limit, digits):
    weights = Ours(recipe, digits, {}).weights()
    kernels = [array for name, array in weights.items() if name.endswith("kernel")]
    assert [kernel.shape for kernel in kernels] == shapes
    values = np.concatenate([kernel.ravel() for kernel in kernels])
    assert values.std() == pytest.approx(spread, rel=0.02)
    assert abs(values).max() <= limit
    for name in weights:
        if name.endswith("bias"):
            assert_allclose(weights[name], 0.1 if name.startswith("norms") else 0)
