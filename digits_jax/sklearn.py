"""Any recipe as a scikit-learn classifier."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from digits_jax.clock import Clock
from digits_jax.data.pixels import as_images
from digits_jax.data.sources import load_dataset
from digits_jax.errors import needs_extra
from digits_jax.progress import no_progress
from digits_jax.recipes import load_config
from digits_jax.training.fit import fit

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data


class DigitsClassifier(ClassifierMixin, BaseEstimator):
    """A recipe, with `overrides` as for `load_config`. It trains on all that `fit` is given.

    A search names a field with `__` for the dot, as in `optimizer__learning_rate`. Values are scaled
    by their range in `fit`, so they may come from any step of a pipeline.
    """

    def __init__(
        self, recipe: str | Path = "mnist_fast", overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.recipe, self.overrides = recipe, overrides

    def set_params(self, **params: Any) -> Self:
        own = {name: params.pop(name) for name in self.get_params() if name in params}
        super().set_params(**own)
        if fields := {name.replace("__", "."): value for name, value in params.items()}:
            self.overrides = {**(self.overrides or {}), **fields}
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = validate_data(self, X, y, allow_nd=True, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        plain = {
            k: v.item() if isinstance(v, np.generic) else v
            for k, v in (self.overrides or {}).items()
        }
        config = load_config(self.recipe, {**plain, "data.source": "X", "data.test_fraction": 0.0})
        black, white = config.data.value_range or (float(X.min()), float(X.max()))
        self.range_, config.data.value_range = (black, max(white, black + 1e-9)), (0.0, 255.0)
        self.flat_shape_ = config.data.image_shape
        dataset = load_dataset(config.data, arrays=(self._pixels(X).clip(0, 255), labels))
        self.fitted_ = fit(config, dataset, Clock(), lambda row: None, no_progress)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        pixels = self._pixels(validate_data(self, X, allow_nd=True, reset=False))
        return np.exp(self.fitted_.log_probabilities(self.fitted_.batches(pixels)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _pixels(self, X: Any) -> NDArray[np.float32]:
        """Rows that are no image, such as PCA's, are one pixel high."""
        black, white = self.range_
        square = round(X.shape[1] ** 0.5) ** 2 == X.shape[1]
        shape = self.flat_shape_ or (() if square else (1, X.shape[1]))
        return (as_images(X, "X", shape).astype(np.float32) - black) * (255 / (white - black))
