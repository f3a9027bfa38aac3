"""Any recipe as a scikit-learn classifier."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from digits_jax.config.config_dict import replaced
from digits_jax.config.unused_fields import refuse_changes, refuse_unused
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.duplicates import drop_duplicates, find_duplicates
from digits_jax.data.splits import split_off
from digits_jax.errors import needs_extra
from digits_jax.experiments.load_config import load_config
from digits_jax.inference.predictor import Predictor
from digits_jax.pictures.pixels import as_images, transposed, without_opacity
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.imports import only_installed_packages
from digits_jax.runtime.progress import no_progress
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit import fit

with needs_extra("sklearn"), only_installed_packages():
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

_UNUSED = dict.fromkeys(
    ("source", "test_source", "test_fraction", "label", "images", "picture_size", "label_coding"),
    "the classifier is given its images and labels as arrays, and scikit-learn makes the splits",
)


class DigitsClassifier(ClassifierMixin, BaseEstimator):
    """A recipe, with `overrides` as for `load_config`. It trains on all that `fit` is given.

    The default recipe takes 1,000 steps however few the images, and the fast recipes train longer
    on few images than their epochs say. A fitted classifier can be pickled.

    A search names a field with `__` for the dot, as in `optimizer__learning_rate`. The largest
    value given to `fit` counts as white.
    """

    def __init__(
        self, recipe: str | Path = "mnist_cnn", overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.recipe, self.overrides = recipe, overrides

    def set_params(self, **params: Any) -> Self:
        own = {name: params.pop(name) for name in self.get_params() if name in params}
        super().set_params(**own)
        if fields := {name.replace("__", "."): value for name, value in params.items()}:
            self.overrides = {**(self.overrides or {}), **fields}
        return self

    def fit(self, X: Any, y: ArrayLike) -> Self:
        X, y = validate_data(self, X, y, allow_nd=True, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        config = load_config(self.recipe, self.overrides)
        refuse_unused(config)
        refuse_changes(config.data, _UNUSED, "data.")
        # Negative values are features that an earlier step has scaled, and stay as they are.
        self.range_ = config.data.value_range or (0, 1 if X.min() < 0 else float(X.max()) or 1)
        self.flat_shape_, self.pixel_order_ = config.data.image_shape, config.data.pixel_order
        train, validation = Split(self._pixels(X), labels.astype(np.int32)), None
        if X.min() < 0 or train.images.shape[1] == 1:  # Turning or shifting features spoils them.
            config = replaced(config, {"train.small_data_augment": False})
        if fraction := config.data.validation_fraction:
            train, validation = split_off(train, fraction, stratify=config.data.stratify)
            validation = drop_duplicates(
                validation, find_duplicates(validation, train.signatures), "X"
            )
        dataset = Dataset(tuple(map(str, self.classes_)), train, None, validation)
        fitted = fit(config, dataset, Clock(), Callbacks(), no_progress).model
        self.fitted_ = Predictor(**vars(fitted), folder=Path())
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        pixels = self._pixels(validate_data(self, X, allow_nd=True, reset=False))
        return np.exp(self.fitted_.log_probabilities(pixels))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _pixels(self, X: Any) -> NDArray[Any]:
        """Rows that are no image, such as PCA's, are one pixel high."""
        black, white = self.range_
        square = round(X.shape[1] ** 0.5) ** 2 == X.shape[1]
        shape = self.flat_shape_ or (() if square else (1, X.shape[1]))
        pixels: Any = as_images(X, "X", shape).astype(np.float32)
        pixels = (pixels - black) * (255 / (white - black))
        return without_opacity(transposed(pixels) if self.pixel_order_ == "columns" else pixels)
