"""Images that were trained on are never scored as held out."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import digits_jax
from digits_jax.data import sources
from digits_jax.data.dataset import RawSplit, Split
from digits_jax.data.splits import choose_validation_rows, split_off
from digits_jax.errors import DataError
from digits_jax.main import main
from tests.data import sample_files
from tests.data.sample_files import load


def save_splits(digits, **rows):
    """Write a.h5, with a split for each keyword. Its value says which digits the split has."""
    images, labels = digits
    arrays = {}
    for split, split_rows in rows.items():
        arrays[f"X_{split}"] = images[split_rows]
        arrays[f"y_{split}"] = labels[split_rows]
    sample_files.save_hdf5("a.h5", **arrays)


def test_a_validation_split_that_only_repeats_the_other_splits_is_dropped(digits):
    save_splits(digits, train=slice(600), test=slice(600, None), val=slice(None))
    dataset = load("a.h5")
    assert {name: len(s) for name, s in dataset.splits.items()} == {"train": 600, "test": 400}


def test_duplicates_are_removed_from_held_out_splits_and_counted(digits, quick, caplog):
    save_splits(digits, train=slice(600), val=slice(590, 805), test=np.r_[:30, 800:1000])
    assert_array_equal(load("a.h5").validation.images[..., 0], digits[0][600:800])
    results = quick(data__source="a.h5").results
    assert results["sizes"] == {"train": 600, "validation": 200, "test": 200}
    assert results["copies_left_out"] == {"validation": 15, "test": 30}
    assert "30 of 230 images also occur in train" in caplog.text


def test_random_splits_of_a_file_with_repeated_rows_share_no_image(digits):
    np.savez("a.npz", x=digits[0][np.r_[:1000, :500]], y=digits[1][np.r_[:1000, :500]])
    splits = load("a.npz", validation_fraction=0.2).splits.values()
    images = [{image.tobytes() for image in split.images} for split in splits]
    assert sum(map(len, images)) == len(set.union(*images)) == 1000


def test_a_validation_split_that_is_split_off_loses_only_its_duplicates(digits):
    rows = np.r_[:1000, :500]  # The first 500 images occur twice.
    whole = Split(digits[0][rows, ..., None], digits[1][rows])
    kept, validation = (whole[part] for part in choose_validation_rows(whole, 0.2, "validation"))
    expected_kept, held_out = split_off(whole, 0.2)
    assert_array_equal(kept.images, expected_kept.images)
    seen = {image.tobytes() for image in kept.images}
    unseen = [image for image in held_out.images if image.tobytes() not in seen]
    assert len(unseen) < len(held_out)
    assert_array_equal(validation.images, unseen)


def test_loading_stops_if_nearly_all_test_images_are_duplicates(digits):
    save_splits(digits, train=slice(990), test=slice(700, None))
    with pytest.raises(DataError, match=r"290 of 300 images also occur in train, so too few"):
        load("a.h5")


def test_official_splits_are_scored_whole_but_not_for_a_model_that_saw_them(
    digits, quick, monkeypatch
):
    x, y = digits
    official = {"train": RawSplit(x[:600], y[:600]), "test": RawSplit(x[590:], y[590:])}
    monkeypatch.setitem(sources.NAMED, "official", lambda _: dict(official))
    run = quick(data__source="official")
    assert run.results["sizes"]["test"] == 410
    assert digits_jax.evaluate(run.workdir, "official")["confusion"] == run.results["confusion"]

    np.savez("kaggle.npz", x=x[600:800], y=y[600:800])
    run = quick(data__source="kaggle.npz", data__test_source="official")
    for results in (run.results, digits_jax.evaluate(run.workdir, "official")):
        assert (results["sizes"]["test"], results["copies_left_out"]) == (210, {"test": 200})


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["svhn_bn", "mnist_fast", "svhn_knn"])
def test_nothing_that_is_fitted_sees_the_test_split(recipe, digits):
    x, y = digits[0][:300], digits[1][:300]
    config = digits_jax.load_config(recipe, {} if "knn" in recipe else {"train.epochs": 10})
    first, second = (
        digits_jax.train(config, data={"train": (x[:200], y[:200]), "test": (test, y[200:])})
        for test in (x[200:], np.roll(x[200:], 1, 1))
    )
    assert first.results["fingerprints"] != second.results["fingerprints"]
    assert_array_equal(first.predictor.predict_proba(x), second.predictor.predict_proba(x))
    assert json.loads((first.workdir / "config.json").read_text())["data"]["source"] == "arrays"


@pytest.mark.parametrize("recipe", ["mnist_dnn", "svhn_knn"])
def test_training_on_everything_reports_no_accuracy(recipe, digits, capsys):
    save_splits(digits, train=slice(600), test=slice(600, None), val=slice(None))
    fields = ["data.source=a.h5", "data.train_on_everything=true"]
    if "knn" not in recipe:
        fields.append("train.epochs=0.2")
    assert main([f"--config={recipe}", "--workdir=run", *(f"--config.{f}" for f in fields)]) == 0
    out, err = capsys.readouterr()
    assert "no accuracy" in out
    assert "test accuracy" not in err
    results = json.loads(Path("run/results.json").read_text())
    assert (results["accuracy"], results["sizes"]) == (None, {"train": 1000})
    with pytest.raises(DataError, match="too few"):
        digits_jax.evaluate("run", "a.h5")
