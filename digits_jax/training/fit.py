"""The one place that knows which kind of model it has."""

from typing import NamedTuple

from ml_collections import ConfigDict

from digits_jax.data.dataset import Dataset
from digits_jax.evaluation.calibration import Calibration
from digits_jax.evaluation.trained_model import TrainedModel
from digits_jax.models.classifier import ModelSpec
from digits_jax.models.knn import KNN
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit_knn import fit_knn
from digits_jax.training.fit_network import fit_network
from digits_jax.training.small_data import for_data_size


class FitResult(NamedTuple):
    model: TrainedModel


def fit(
    config: ConfigDict, dataset: Dataset, clock: Clock, callbacks: Callbacks, progress: Progress
) -> FitResult:
    spec = ModelSpec.of(config, dataset.train.images.shape[1:], dataset.class_names)
    if spec.architecture is not KNN:
        config = for_data_size(config, len(dataset.train))
        fitted = fit_network(config, spec, dataset, clock, callbacks, progress)
    else:
        with clock.phase("train"):
            fitted = fit_knn(spec, dataset, callbacks.record)
    fitted.style, fitted.layout = (
        dataset.style or ImageStyle.of(dataset.train.images),
        dataset.layout,
    )
    validation = dataset.validation and dataset.validation.without_unread()
    if validation:
        with clock.phase("evaluate"):
            scores = fitted.log_probabilities(validation.images)
            fitted.calibration = Calibration.fit(scores, validation.labels)
    return FitResult(fitted)
