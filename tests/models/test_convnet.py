"""The ConvNet architecture, in short training runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import digits_jax
from digits_jax.errors import ConfigError


@pytest.mark.slow
def test_shifted_views_are_averaged_and_saved_with_the_model(quick, digits):
    plain = quick("mnist_fast", preprocess__test_shift=0)
    shifted = quick("mnist_fast", preprocess__test_shift=2)
    assert plain.results["accuracy"] > 0.9
    padded = np.pad(digits[0][:100], ((0, 0), (2, 2), (2, 2)), "edge")
    corners = ((2, 2), (0, 0), (0, 4), (4, 0), (4, 4))
    views = [plain.predictor.predict_proba(padded[:, y : y + 28, x : x + 28]) for y, x in corners]
    for model in (shifted.predictor, digits_jax.load(shifted.workdir)):
        assert_allclose(model.predict_proba(digits[0][:100]), np.mean(views, 0), atol=1e-5)


@pytest.mark.slow
def test_it_learns_with_every_augmentation_on_two_devices_and_without_batch_norm(quick):
    changes = {f"augment__{name}": 0.03 for name in ("shear", "polarity")}
    run = quick("svhn_fast", model__batch_norm=False, optimizer__learning_rate=0.01, **changes)
    assert run.results["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"preprocess__size": 8}, "8 x 8 are too small.*preprocess.size"),
        ({"model__pool_after": (3,)}, "lists 2 convolutions.*need 3"),
        ({"model__filters": ()}, "lists 0 convolutions"),
    ],
)
def test_shapes_that_cannot_work(quick, fields, message):
    with pytest.raises(ConfigError, match=message):
        quick("mnist_fast", **fields)
