"""Any recipe as a scikit-learn classifier."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from digits_jax.config.config_dict import replace_fields
from digits_jax.config.unused_fields import refuse_changes, refuse_unused
from digits_jax.data.dataset import Dataset, Split
from digits_jax.data.splits import choose_validation_rows
from digits_jax.errors import ConfigError, needs_extra
from digits_jax.experiments.load_config import load_config
from digits_jax.inference.predictor import Predictor
from digits_jax.pictures.pixels import as_images, remove_opacity, transpose_images
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.imports import only_installed_packages
from digits_jax.runtime.progress import no_progress
from digits_jax.runtime.setup import split_cpu
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit import fit

with needs_extra("sklearn"), only_installed_packages():
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

_UNUSED_DATA_FIELDS = dict.fromkeys(
    ("source", "test_source", "test_fraction", "label", "images", "picture_size", "label_coding"),
    "the classifier is given its images and labels as arrays, and scikit-learn makes the splits",
)


class DigitsClassifier(ClassifierMixin, BaseEstimator):
    """A recipe as a scikit-learn classifier. It trains on all that `fit` is given.

    The default recipe takes 1,000 steps however few the images, and the fast recipes train longer
    on few images than their epochs say. A fitted classifier can be pickled.

    Args:
        recipe: A recipe's name, or a config file.
        overrides: Config fields to change, by dotted name, as for `load_config`.
    """

    def __init__(
        self, recipe: str | Path = "mnist_cnn", overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.recipe = recipe
        self.overrides = overrides

    def set_params(self, **params: Any) -> Self:
        """Change the recipe or its fields. Scikit-learn's searches call this.

        Args:
            **params: `recipe`, `overrides`, or a config field with `__` for the dot, as in
                `optimizer__learning_rate`.

        Returns:
            This classifier.
        """
        own = {name: params.pop(name) for name in self.get_params() if name in params}
        super().set_params(**own)
        if params:
            fields = {name.replace("__", "."): value for name, value in params.items()}
            self.overrides = {**(self.overrides or {}), **fields}
        return self

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train the recipe.

        Args:
            X: The images, which may be flat rows. Their largest value counts as white.
            y: Their labels.

        Returns:
            This classifier.

        Raises:
            ConfigError: The recipe trains a reader, or changes a field that has no effect here.
        """
        split_cpu()
        config = load_config(self.recipe, self.overrides)
        if config.task == "sequence":
            raise ConfigError(
                f"The recipe {self.recipe} reads whole strings, and a scikit-learn classifier needs"
                " a fixed set of classes. Use digits_jax.train(config, data=(images, strings))."
            )
        X, y = validate_data(self, X, y, allow_nd=True, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        refuse_unused(config)
        refuse_changes(config.data, _UNUSED_DATA_FIELDS, "data.")

        # Negative values are features that an earlier step has scaled, and stay as they are.
        is_scaled = X.min() < 0
        white = 1 if is_scaled else float(X.max()) or 1
        self.range_ = config.data.value_range or (0, white)
        self.flat_shape_ = config.data.image_shape
        self.pixel_order_ = config.data.pixel_order

        train = Split(self._to_pixels(X), labels.astype(np.int32))
        if is_scaled or train.images.shape[1] == 1:  # Turning or shifting features spoils them.
            config = replace_fields(config, {"train.small_data_augment": False})
        validation = None
        if config.data.validation_fraction:
            kept, held_out = choose_validation_rows(
                train, config.data.validation_fraction, "X", stratify=config.data.stratify
            )
            train, validation = train[kept], train[held_out]
        dataset = Dataset(tuple(map(str, self.classes_)), train, validation=validation)
        model = fit(config, dataset, Clock(), Callbacks(), no_progress).model
        self.predictor_ = Predictor.of(model, folder=Path())
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        """Give the probability of each class.

        Args:
            X: Images like those that `fit` was given.

        Returns:
            A row for each image, with a column for each of `classes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, allow_nd=True, reset=False)
        return np.exp(self.predictor_.log_probabilities(self._to_pixels(X)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Give the likeliest label.

        Args:
            X: Images like those that `fit` was given.

        Returns:
            A label for each image.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _to_pixels(self, X: Any) -> NDArray[Any]:
        """Turn `X` into images from 0 to 255. Rows that aren't square images are one pixel high."""
        black, white = self.range_
        columns = X.shape[1]
        is_square = math.isqrt(columns) ** 2 == columns
        shape = self.flat_shape_ or (() if is_square else (1, columns))
        pixels: Any = as_images(X, "X", shape).astype(np.float32)
        pixels = (pixels - black) * (255 / (white - black))
        if self.pixel_order_ == "columns":
            pixels = transpose_images(pixels)
        return remove_opacity(pixels)
