"""A user's own network, loss and augmentation for the sequence task."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import digits_jax
from digits_jax.config.registry import AUGMENTATIONS, LOSSES, MODELS
from digits_jax.errors import ConfigError, RunFolderError
from digits_jax.main import main
from tests.inference.test_export import check_reader
from tests.lines import make_strings
from tests.processes import log
from tests.test_docs import EXTENSIONS, OWN_NETWORK

OWN_READER = EXTENSIONS["strips.py"]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # jax2onnx raises these.


@pytest.fixture(autouse=True)
def _nothing_stays_registered(monkeypatch):
    for registry in (MODELS, LOSSES, AUGMENTATIONS):
        monkeypatch.setattr(registry, "registered", {})


def train(code, **overrides):
    """Train on strings of one length, so that only one width is compiled."""
    Path("mine.py").write_text(code)
    fields = {"train.epochs": 3, "train.steps_per_epoch": 100, "train.batch_size": 16}
    fields |= {name.replace("__", "."): value for name, value in overrides.items()}
    config = digits_jax.load_config("mine.py", fields | {"data.validation_fraction": 0.1})
    return digits_jax.train(config, data=make_strings(300, lengths=(2, 2)))


def edit(old, new):
    assert old in OWN_READER
    return OWN_READER.replace(old, new)


@pytest.mark.slow
def test_it_trains_loads_predicts_and_exports(capsys):
    run = train(OWN_READER)
    images, labels = make_strings(20, seed=1, lengths=(2, 2))
    assert np.mean(digits_jax.load(run.workdir).predict(images) == labels) > 0.4
    check_reader(run.workdir, "--config=mine.py")

    # This edit changes no output, but needs a number for the width.
    Path("mine.py").write_text(edit("[:, 0]", "[:, 0] + 0 * len(range(images.shape[2]))"))
    assert main(["export", f"--model={run.workdir}", "--config=mine.py", "fixed.onnx"]) == 1
    assert "only one width" in capsys.readouterr().err

    for changed in (
        edit("nnx.relu(", "1.1 * nnx.relu("),
        edit("clear_padding(nnx.relu(self.conv(images)), mask)", "nnx.relu(self.conv(images))"),
    ):
        Path("mine.py").write_text(changed)
        digits_jax.load_config("mine.py")
        with pytest.raises(RunFolderError, match="has changed"):
            digits_jax.load(run.workdir)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (edit("self, images, mask", "self, images"), r"__call__\(self, images, mask\)"),
        (edit("[:, 0]", "[:, 0, 0]"), "one frame for every 4 columns"),
        (edit("[:, 0]", "[:, 0], mask"), "not tuple"),
    ],
    ids=["signature", "shape", "type"],
)
def test_a_network_that_is_no_reader_is_refused(code, cause):
    with pytest.raises(ConfigError, match=cause):
        train(code)


def test_a_reader_is_refused_as_a_classifier(quick):
    Path("mine.py").write_text(OWN_NETWORK.replace("self, images)", "self, images, mask)"))
    with pytest.raises(ConfigError, match=r"__call__\(self, images\)"):
        quick("mine.py")


@pytest.mark.slow
def test_a_loss_and_an_augmentation_of_your_own():
    @digits_jax.register_loss("raised_ctc")
    def raised_ctc(config, logits, targets):
        no_padding = jnp.zeros(logits.shape[:2])
        return 100 + optax.ctc_loss(logits, no_padding, targets, 1.0 * (targets == 0))

    @digits_jax.register_augmentation("spoil_padding")
    def spoil_padding(config, key, images, mask):
        return jnp.where(mask[:, None, :, None], images, jnp.nan)

    run = train(OWN_READER, loss__name="raised_ctc", augment__name="spoil_padding")
    assert run.results["accuracy"] > 0.4
    assert [100 < entry["loss"] < 120 for entry in log(run.workdir)] == [True] * 3
