"""Fast recipes train long enough on small data, and a run that learns nothing fails."""

import json
from pathlib import Path

import numpy as np
import pytest

import digits_jax
from digits_jax import load_config
from digits_jax.data.datasets import mnist
from digits_jax.main import main
from digits_jax.training.length import TrainingLength, adapt_to_small_data


def steps(config, images):
    return TrainingLength.of(adapt_to_small_data(config, images), images).steps


def test_the_length_suits_the_data_unless_the_user_sets_one():
    config = load_config("mnist_fast")
    assert [steps(config, images) for images in (200, 29_400, 60_000)] == [500, 500, 188]
    config.train.epochs = 0.4
    assert steps(config, 1500) == 5
    assert steps(load_config("mnist_fast", {"train.steps_per_epoch": 50}), 200) == 20


@pytest.mark.parametrize(
    ("recipe", "images"),
    [
        ("mnist_best", 60_000),
        ("svhn_fast", 73_257),
        ("svhn_best", 73_257),
        ("svhn_mlp_fast", 42_000),
    ],
)
def test_a_record_is_lengthened_only_on_small_data(recipe, images):
    config = load_config(recipe)
    assert adapt_to_small_data(config, images) is config
    assert steps(config, 300) >= 500


def test_the_users_augmentation_is_kept():
    config = adapt_to_small_data(load_config("mnist_fast", {"augment.zoom": 0.3}), 200)
    assert {name: value for name, value in config.augment.items() if value} == {
        "zoom": 0.3,
        "name": "none",
    }


@pytest.mark.slow
@pytest.mark.parametrize(("count", "least"), [(200, 0.93), (1500, 0.98)])
def test_mnist_fast_on_few_images(count, least):
    run = digits_jax.train(load_config("mnist_fast"), data=mnist.load_first_images(count))
    assert digits_jax.evaluate(run.workdir, "mnist")["accuracy"] > least


@pytest.mark.parametrize("classes", [2, 10])
def test_random_labels_fail_every_time_and_the_run_is_kept(classes, digits, capsys):
    np.savez("a.npz", x=digits[0], y=np.random.default_rng(0).integers(classes, size=1000))
    command = ["train", "--config=svhn_knn", "--config.data.source=a.npz", "--workdir=run"]
    for _ in range(2):
        assert main(command) == 1
        out, err = capsys.readouterr()
        assert "no better than guessing" in err
        assert "accuracy" not in out
    assert json.loads(Path("run/results.json").read_text())["status"] == "nothing_learned"
    assert len(digits_jax.load("run").predict(digits[0][:3])) == 3


def test_always_naming_the_commonest_class_is_guessing(digits):
    labels = (np.arange(1000) % 20 == 0).astype(int)
    with pytest.raises(digits_jax.DigitsError, match=r"95\.0% of 300 images are right"):
        digits_jax.train(load_config("svhn_knn"), data=(digits[0], labels))
