"""Users' own optimizers, losses and augmentations."""

import json
import signal
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import digits_jax
from digits_jax import register_augmentation, register_loss, register_optimizer
from digits_jax.config.registry import AUGMENTATIONS, LOSSES, OPTIMIZERS
from digits_jax.errors import ConfigError, NothingLearnedError, RunFolderError
from digits_jax.main import main
from digits_jax.training.optimizers import BUILT_IN
from tests.processes import log, model_bytes

OWN_FILE = """
import jax, optax, digits_jax

@digits_jax.register_optimizer("mine")
def mine(config, learning_rate):
    clip = optax.clip_by_global_norm(config.clip) if config.clip > 0 else optax.identity()
    adam = optax.adamw(learning_rate, mu_dtype="bfloat16", mask=digits_jax.kernel_mask)
    return optax.chain(clip, optax.add_noise(1e-6, 0.5, 0), adam)

@digits_jax.register_loss("mine")
def my_loss(config, logits, targets):
    return config.scale * optax.softmax_cross_entropy(logits, targets)

@digits_jax.register_augmentation("mine")
def my_noise(config, key, images):
    return images + config.stddev * jax.random.normal(key, images.shape)

def get_config():
    config = digits_jax.default_config()
    config.model.hidden_sizes = (16,)
    config.train.epochs, config.train.steps_per_epoch = 3, 20
    config.optimizer.learning_rate = 0.01
    config.optimizer.name = config.loss.name = config.augment.name = "mine"
    with config.unlocked():
        config.optimizer.clip, config.loss.scale, config.augment.stddev = 1.0, 2.0, 0.1
    return config
"""
SMALL = {"model__hidden_sizes": (16,), "model__init_stddev": 0.01}


def forget():
    for registry in (OPTIMIZERS, LOSSES, AUGMENTATIONS):
        registry.registered.clear()


@pytest.fixture(autouse=True)
def _nothing_is_registered():
    yield
    forget()


@pytest.fixture
def own_config(small_source):
    Path("mine.py").write_text(OWN_FILE)
    return lambda: digits_jax.load_config("mine.py", {"data.source": small_source})


def losses(run):
    return np.concatenate([row["batch_loss"] for row in log(run.workdir)])


def stop_at(step):
    def progress(task, done, total):
        if (task, done) == ("training", step):
            signal.raise_signal(signal.SIGINT)

    return progress


def test_optaxs_adamw_and_cross_entropy_match_the_built_in_ones(quick):
    @register_optimizer("adamw")
    def adamw(config, learning_rate):
        mask = digits_jax.kernel_mask
        return optax.adamw(learning_rate, weight_decay=config.weight_decay, mask=mask)

    @register_loss("again")
    def again(config, logits, targets, labels):
        spread = targets - 0.9 * jax.nn.one_hot(labels, 10)  # What smoothing gave to every class.
        smoothed = -(spread * jax.nn.log_softmax(logits)).sum(axis=1)
        return 0.9 * optax.softmax_cross_entropy_with_integer_labels(logits, labels) + smoothed

    fields = SMALL | {
        "optimizer__weight_decay": 5.0,
        "optimizer__schedule": "cosine",
        "optimizer__reset_each_epoch": True,
        "train__label_smoothing": 0.1,
    }
    ours = quick(optimizer__name="adam", **fields)
    theirs = quick(optimizer__name="adamw", loss__name="again", **fields)
    assert_allclose(losses(theirs), losses(ours), rtol=1e-3)


def test_registering_again_uses_the_new_code(quick):
    first_losses = []
    for scale in (1, 3):

        @register_loss("scaled")
        def scaled(config, logits, targets, scale=scale):
            return scale * optax.softmax_cross_entropy(logits, targets).mean()

        run = quick(loss__name="scaled", penalty__strength=0, **SMALL)
        first_losses.append(losses(run)[0])
    assert first_losses[1] == pytest.approx(3 * first_losses[0])


NOTEBOOK = """
from flax import nnx
import digits_jax, optax

@digits_jax.register_loss("scaled")
def scaled(config, logits, targets):
    return LOSS_SCALE * optax.softmax_cross_entropy(logits, targets)

@digits_jax.register_model("scaled")
class Scaled(nnx.Module):
    def __init__(self, config, image_shape, classes, *, rngs):
        self.output = nnx.Linear(784, classes, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, images):
        return self.output(INPUT_SCALE * images.reshape(len(images), -1))
"""


def test_changing_a_constant_in_a_notebook_uses_the_new_value(quick):
    notebook = {"LOSS_SCALE": 1, "INPUT_SCALE": 0.01, "__name__": "notebook"}
    exec(NOTEBOOK, notebook)
    runs = []
    for change in ({}, {"LOSS_SCALE": 2}, {"INPUT_SCALE": 0.02}):
        notebook.update(change)
        runs.append(losses(quick(model__name="scaled", loss__name="scaled", penalty__strength=0)))
    assert runs[1][0] == pytest.approx(2 * runs[0][0])
    assert runs[2][1] != pytest.approx(runs[1][1])


def test_a_stopped_run_continues_only_with_the_same_code(own_config):
    digits_jax.train(own_config(), "whole")
    with pytest.raises(KeyboardInterrupt):
        digits_jax.train(own_config(), "run", stop_at(20))
    for old, new in (("1e-6", "1e-5"), ("config.scale *", "config.scale +"), ("normal", "uniform")):
        Path("mine.py").write_text(OWN_FILE.replace(old, new))
        with pytest.raises(RunFolderError, match="code of the optimizer, loss or augmentation"):
            digits_jax.train(own_config(), "run")
    Path("mine.py").write_text(OWN_FILE)
    digits_jax.train(own_config(), "run")
    assert model_bytes("run") == model_bytes("whole")

    assert digits_jax.load_config("run/config.json").loss.scale == 2
    forget()
    assert digits_jax.load("run").class_names == tuple("0123456789")
    with pytest.raises(ConfigError, match="registers"):
        digits_jax.load_config("run/config.json")


@pytest.mark.slow
@pytest.mark.parametrize("vary", ["optimizer.clip=0,0.1", "loss.scale=1,2", "augment.stddev=0,0.5"])
def test_a_sweep_varies_their_fields(own_config, small_source, vary):
    flags = ["--config=mine.py", f"--config.data.source={small_source}", "--workdir=sweep"]
    assert main(["sweep", *flags, f"--vary={vary}"]) == 0
    first, second = (log(trial)[-1]["loss"] for trial in sorted(Path("sweep/trials").iterdir()))
    assert first != second
    (best,) = Path("sweep/best").iterdir()
    assert json.loads((best / "results.json").read_text())["accuracy"] > 0.6


def test_an_augmentation_gets_a_new_key_each_step_and_is_off_in_prediction(quick, digits):
    register_augmentation("noise")(lambda config, key, x: x + 50 * jax.random.normal(key, x.shape))
    frozen = SMALL | {
        "optimizer__learning_rate": 1e-30,
        "train__batch_size": 700,
        "train__sampling": "shuffle_once",
    }
    for name in ("none", "noise"):
        with pytest.raises(NothingLearnedError):
            quick(workdir=name, augment__name=name, **frozen)
    assert [len(set(log(name)[0]["batch_loss"])) for name in ("none", "noise")] == [1, 20]
    plain, noisy = (digits_jax.load(name).predict_proba(digits[0]) for name in ("none", "noise"))
    assert_allclose(plain, noisy, atol=1e-6)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "build",
    [
        lambda config, rate: optax.lbfgs(),
        lambda config, rate: optax.contrib.sophia(rate),
        lambda config, rate: optax.polyak_sgd(0.01),
        lambda config, rate: optax.inject_hyperparams(optax.adam)(rate),
        lambda config, rate: optax.MultiSteps(optax.adam(rate), 2),
    ],
    ids=["lbfgs", "sophia", "polyak", "inject_hyperparams", "MultiSteps"],
)
def test_unusual_optimizers_learn_on_the_tuned_layers(quick, build):
    register_optimizer("mine")(build)
    run = quick("mnist_cnn", optimizer__name="mine", model__filters=(4,), **SMALL)
    assert run.results["accuracy"] > 0.5


@pytest.mark.slow
def test_a_loss_can_differentiate_the_model(quick):
    @register_loss("jvp")
    def forward_mode(config, logits, targets, images, model):
        _, change = jax.jvp(model, (images,), (jnp.ones_like(images),))
        return optax.softmax_cross_entropy(logits, targets) + 100 * change[:, 0] ** 2

    @register_loss("grad")
    def reverse_mode(config, logits, targets, images, model):
        change = jax.grad(lambda x: model(x)[:, 0].sum())(images).sum(axis=(1, 2, 3))
        return optax.softmax_cross_entropy(logits, targets) + 100 * change**2

    fields = SMALL | {"model__filters": (4,), "optimizer__learning_rate": 3e-3}
    plain, forward, reverse = (
        losses(quick("mnist_cnn", loss__name=name, **fields)) for name in ("auto", "jvp", "grad")
    )
    assert_allclose(forward[:10], reverse[:10], rtol=1e-3)
    assert not np.allclose(forward[:10], plain[:10], rtol=1e-3)


@pytest.mark.parametrize(
    ("register", "section", "function", "message"),
    [
        (register_optimizer, "optimizer", lambda *_: None, "must return an Optax optimizer"),
        (
            register_loss,
            "loss",
            lambda config, logits, _: logits,
            r"not an array of shape \(50, 10",
        ),
        (register_optimizer, "optimizer", lambda config, _: config.b1, "config.optimizer.b1 = "),
        (register_loss, "loss", lambda config, *_: config.gamma, "config.loss.gamma = "),
        (register_augmentation, "augment", lambda *_: None, "not a value of type NoneType"),
    ],
)
def test_a_mistake_in_their_code_is_explained(quick, register, section, function, message):
    register("wrong")(function)
    with pytest.raises(ConfigError, match=message):
        quick(workdir="run", **{f"{section}__name": "wrong"})
    assert not Path("run").exists()


def test_a_field_that_their_code_never_reads_is_refused(own_config, capsys):
    fields = digits_jax.describe_config(own_config())
    in_optimizer = [name.partition(".")[2] for name in fields if name.startswith("optimizer.")]
    assert in_optimizer == ["name", "learning_rate", "schedule", "reset_each_epoch", "clip"]
    for flags, message in [
        (["--config.optimizer.momentum=0"], "the optimizer 'mine' doesn't read it"),
        (["--config.loss.name=auto", "--config.loss.scale=3"], "the loss 'auto' doesn't read it"),
    ]:
        assert main(["train", "--config=mine.py", *flags]) == 1
        assert message in capsys.readouterr().err


def passes_it_on(config, learning_rate):
    return BUILT_IN["adam"](config, learning_rate)


def uses_a_method(config, learning_rate):
    return optax.sgd(learning_rate, config.get("momentum"))


def reads_it_later(config, learning_rate):
    return optax.stateless_with_tree_map(lambda grad, _: -config.momentum * grad)


@pytest.mark.parametrize("build", [passes_it_on, uses_a_method, reads_it_later, lambda *_: None])
def test_a_field_that_their_code_may_read_is_not_refused(build):
    register_optimizer("mine")(build)
    overrides = {"optimizer.name": "mine", "optimizer.momentum": 0.5}
    config = digits_jax.load_config("mnist_dnn", overrides)
    assert digits_jax.describe_config(config)["optimizer.momentum"].value == 0.5


def test_a_name_is_needed_and_must_be_free():
    with pytest.raises(ConfigError, match="built-in optimizer"):
        register_optimizer("adam")
    with pytest.raises(ConfigError, match=r'@register_loss\("mine"\)'):
        register_loss(lambda config, logits, targets: 0)


def test_kernel_mask():
    params = {"conv": np.zeros((3, 3, 1, 2)), "dense": np.zeros((4, 2)), "bias": np.zeros(2)}
    assert_array_equal(jax.tree.leaves(digits_jax.kernel_mask(params)), [False, True, True])
