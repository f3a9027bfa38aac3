import json
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import digits_jax
from digits_jax.errors import DivergedError, NothingLearnedError
from digits_jax.training.batches import batch_rows
from digits_jax.training.optimizers import BUILT_IN
from digits_jax.training.schedules import Plateau
from tests.conftest import hyperparameters
from tests.equivalence.reference import next_rate

on_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU repeats its bits")


def weights(run):
    return np.concatenate(
        [np.ravel(v[...]) for v in run.predictor.module.named_variables().values()]
    )


def logged(run, name):
    return [
        json.loads(row)[name] for row in (run.workdir / "metrics.jsonl").read_text().splitlines()
    ]


@pytest.mark.slow
@on_cpu
@pytest.mark.parametrize("recipe", ["mnist_deep_cnn", "svhn_bn"])
def test_many_steps_a_dispatch_give_the_bits_of_one_at_a_time(quick, recipe):
    one, many = (quick(recipe, model__dropout=0.2, train__steps_per_dispatch=n) for n in (1, 7))
    assert_array_equal(weights(one), weights(many))
    assert logged(one, "batch_loss") == logged(many, "batch_loss")


@pytest.mark.slow
@on_cpu
def test_the_seed_decides_every_bit(quick):
    first, again, other = (quick("mnist_cnn", seed=seed, model__dropout=0.5) for seed in (3, 3, 4))
    assert_array_equal(weights(first), weights(again))
    assert not np.allclose(weights(first), weights(other))
    assert first.results["fingerprints"] == other.results["fingerprints"]


def test_seed_and_rates_compile_nothing_new(quick):
    quick()
    run = quick(
        seed=9,
        optimizer__learning_rate=2e-3,
        optimizer__momentum=0.8,
        optimizer__weight_decay=0.1,
        penalty__strength=1,
        train__label_smoothing=0.1,
        train__epochs=1.3,
    )
    assert run.results["seconds"]["compile"] == 0
    assert logged(run, "step") == [20, 26]


def untrained(quick, workdir, **fields):
    """A run that learns nothing raises an error, but is saved whole."""
    with pytest.raises(NothingLearnedError):
        quick(workdir=workdir, model__init="lecun_normal", **fields)
    return digits_jax.Run(Path(workdir), {}, digits_jax.load(workdir))


@pytest.mark.slow
def test_dropout_draws_afresh_each_step_and_is_off_in_prediction(quick, digits):
    frozen = {
        "optimizer__learning_rate": 1e-30,
        "train__batch_size": 700,
        "train__sampling": "shuffle_once",
    }
    plain, dropped = (untrained(quick, f"run-{p}", model__dropout=p, **frozen) for p in (0, 0.5))
    assert len(set(logged(plain, "batch_loss")[0])) == 1
    assert len(set(logged(dropped, "batch_loss")[0])) == 20
    assert_allclose(
        *(run.predictor.predict_proba(digits[0]) for run in (plain, dropped)), atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "schedule"),
    [
        ("linear", optax.linear_schedule(1e-3, 0, 40)),
        ("cosine", optax.cosine_decay_schedule(1e-3, 40)),
    ],
)
@pytest.mark.parametrize("reset", [False, True])
def test_decaying_schedules(quick, name, schedule, reset):
    run = quick(optimizer__schedule=name, optimizer__reset_each_epoch=reset)
    assert_allclose(logged(run, "learning_rate"), [schedule(19), schedule(39)], rtol=1e-3)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=40), st.sampled_from([2.0, 1.0, 0.1, 1e-3]))
def test_plateau_follows_the_write_ups_rule(losses, start):
    hyper, plateau, rate = (
        hyperparameters(learning_rate=start, steps_per_epoch=2),
        Plateau.start(),
        start,
    )
    after = jax.jit(Plateau.record_loss)
    for epoch, loss in enumerate(losses):
        for step in (2 * epoch, 2 * epoch + 1):
            assert start * float(plateau.scale) == pytest.approx(rate, rel=1e-5)
            plateau = after(plateau, step, float(loss), hyper)
        rate = next_rate(rate, losses[: epoch + 1])


@pytest.mark.parametrize(
    ("name", "peer"), [("adam", optax.adam(1, 0.7, 0.9, 0.1)), ("sgd", optax.sgd(1, 0.7))]
)
def test_usual_optimizers_match_optax(name, peer):
    config = digits_jax.default_config().optimizer
    config.update(momentum=0.7, beta2=0.9, epsilon=0.1)
    ours = BUILT_IN[name](config, optax.constant_schedule(1))
    grads = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    our_state, their_state = ours.init(grads[0]), peer.init(grads[0])
    for grad in grads:
        our_update, our_state = ours.update(grad, our_state, grads[0])
        update, their_state = peer.update(grad, their_state)
        assert_allclose(our_update, update, rtol=1e-5)


@given(
    st.sampled_from(["reshuffle", "shuffle_once"]),
    st.integers(20, 60),
    st.integers(1, 20),
    st.integers(1, 59),
)
def test_each_pass_sees_every_example_once_however_it_is_cut(sampling, examples, batch, cut):
    rows = batch_rows(sampling, 5, examples, batch, range(120))
    pieces = [
        batch_rows(sampling, 5, examples, batch, steps) for steps in (range(cut), range(cut, 120))
    ]
    assert_array_equal(rows, np.concatenate(pieces))
    first, second = rows[: 2 * -(-examples // batch)].reshape(2, -1)[:, :examples]
    assert sorted(first) == sorted(second) == list(range(examples))
    assert np.array_equal(first, second) == (sampling == "shuffle_once")


def test_sampling_with_replacement_repeats_examples():
    rows = batch_rows("with_replacement", 0, 1000, 100, range(10))
    assert len(np.unique(rows)) == pytest.approx(1000 * (1 - 1 / np.e), abs=40)


@pytest.mark.parametrize(
    ("recipe", "rate"),
    [("svhn_mlp", 1e30), ("svhn_mlp", 100.0), ("mnist_dnn", 1e3), ("mnist_cnn", 1e20)],
)
def test_a_diverged_run_is_reported_as_diverged(quick, recipe, rate):
    with pytest.raises(DivergedError, match="learning_rate"):
        quick(recipe, "run", optimizer__learning_rate=rate)
    results = json.loads(Path("run/results.json").read_text())
    assert (results["status"], results["accuracy"]) == ("diverged", None)
    assert not Path("run/model.safetensors").exists()
