import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import digits_jax
from digits_jax.errors import ConfigError, DataError, RunFolderError
from digits_jax.main import main
from tests.conftest import nearest_neighbour
from tests.lines import make_strings, tiny_config, write_folder
from tests.processes import model_bytes

FROZEN = {"optimizer.learning_rate": 1e-12, "train.epochs": 1}


@pytest.fixture(scope="module")
def odd_digits(digits, tmp_path_factory):
    """A classifier that knows only the odd digits, and subtracts its mean training image."""
    images, labels = digits[0][:600], digits[1][:600]
    fields = {"preprocess.centre": "training_mean", "model.hidden_sizes": (32,), "train.epochs": 5}
    config = digits_jax.load_config("mnist_dnn", fields)
    odd = labels % 2 == 1
    return digits_jax.train(config, tmp_path_factory.mktemp("odd"), data=(images[odd], labels[odd]))


def test_a_classifier_learns_new_classes_from_pictures_of_another_style(odd_digits, digits, capsys):
    large_and_inverted = 255 - digits[0][600:].repeat(2, axis=1).repeat(2, axis=2)
    folder = write_folder(Path("scans"), large_and_inverted, digits[1][600:])
    words = ["finetune", f"--model={odd_digits.workdir}", f"--data={folder}", "--workdir=run"]
    assert main(words) == 0
    results = json.loads(Path("run/results.json").read_text())
    before, after = results["parent"]["accuracy"], results["accuracy"]
    assert 0.3 < before < 0.6 < 0.7 < after
    printed = capsys.readouterr().out
    assert f"{before:.2%}" in printed
    assert f"{after:.2%}" in printed

    tuned = digits_jax.load("run")
    assert tuned.class_names == tuple("0123456789")
    assert tuned.form == odd_digits.predictor.form
    # It was never shown the parent's images, or any in their style, but it knows and reads them.
    scored = digits_jax.evaluate("run", (digits[0][:600], digits[1][:600]))
    assert scored["copies_left_out"]["test"] >= odd_digits.results["sizes"]["train"]
    assert scored["accuracy"] > 0.6


def test_each_class_keeps_its_weights_and_the_mean_image_stays(odd_digits, digits):
    run = digits_jax.finetune(odd_digits, (digits[0][600:], digits[1][600:]), overrides=FROZEN)
    parent, tuned = odd_digits.predictor.module, run.predictor.module
    assert_array_equal(tuned.preprocess.mean[...], parent.preprocess.mean[...])
    images = digits[0][:8, ..., None]
    assert_allclose(tuned(images)[:, 1::2], parent(images), atol=1e-4)


def test_only_images_that_the_parent_never_saw_are_held_out(odd_digits, digits):
    odd = np.flatnonzero(digits[1][:600] % 2 == 1)
    run = digits_jax.finetune(odd_digits, (digits[0][odd], digits[1][odd]), overrides=FROZEN)
    assert run.results["sizes"]["test"] == round(0.15 * odd_digits.results["sizes"]["test"])
    assert sum(run.results["sizes"].values()) == len(odd)


def test_a_stopped_run_continues_only_from_the_same_parent(odd_digits, digits):
    data = (digits[0][600:], digits[1][600:])
    shutil.copytree(odd_digits, "parent")
    whole = digits_jax.finetune("parent", data, "whole")

    def stop(task, done, total):
        if task == "training":
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        digits_jax.finetune("parent", data, "run", progress=stop)
    shutil.copytree("run", "other")
    digits_jax.train(digits_jax.load_config("run/config.json"), "run", data=data)
    assert model_bytes("run") == model_bytes("whole")

    shutil.copy(whole.workdir / "model.safetensors", "parent")
    with pytest.raises(RunFolderError):
        digits_jax.train(digits_jax.load_config("other/config.json"), "other", data=data)


def test_a_parent_that_does_not_fit_is_refused(odd_digits, digits):
    with pytest.raises(ConfigError, match="KNN, which has no weights"):
        digits_jax.finetune(nearest_neighbour(digits), digits)
    with pytest.raises(ConfigError, match=r"preprocess\.centre is 'none', but"):
        digits_jax.finetune(odd_digits, digits, overrides={"preprocess.centre": "none"})
    with pytest.raises(DataError, match="svhn_numbers_fast"):
        digits_jax.finetune(odd_digits, (digits[0], np.arange(1000) % 800))
    with pytest.raises(ConfigError, match=r"task is 'sequence', but .* 'classification'"):
        digits_jax.train(tiny_config(train__init_from="handwriting"), data=make_strings(20))


@pytest.mark.slow
def test_a_reader_learns_a_new_character_and_to_leave_out_points(tiny_reader):
    def without_points(count, seed):
        images, labels = make_strings(count, seed, alphabet="0123456789../", lengths=(2, 4))
        return images, [label.replace(".", "") for label in labels]

    run = digits_jax.finetune(tiny_reader, without_points(200, seed=3))
    assert run.predictor.class_names == tuple("-./0123456789")
    assert run.results["parent"]["accuracy"] < 0.7
    assert digits_jax.evaluate(run, without_points(100, seed=4))["accuracy"] > 0.93


@pytest.mark.slow
def test_a_bundled_model_keeps_its_accuracy_after_a_few_images(digits):
    run = digits_jax.finetune("handwriting", (digits[0][:40], digits[1][:40]))
    assert run.results["parent"]["model"] == "handwriting"
    assert digits_jax.evaluate(run, (digits[0][500:], digits[1][500:]))["accuracy"] > 0.98
