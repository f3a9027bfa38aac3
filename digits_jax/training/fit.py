"""The one place that knows which kind of model it has."""

from ml_collections import ConfigDict

from digits_jax.clock import Clock
from digits_jax.data.dataset import Dataset
from digits_jax.data.form import Form
from digits_jax.evaluation.calibration import Calibration
from digits_jax.models.classifier import Blueprint
from digits_jax.models.knn import KNN
from digits_jax.progress import Progress
from digits_jax.training.fit_knn import fit_knn
from digits_jax.training.fit_network import fit_network
from digits_jax.training.fitted import Fitted
from digits_jax.training.journal import Journal
from digits_jax.training.small_data import for_data_size


def fit(
    config: ConfigDict, dataset: Dataset, clock: Clock, journal: Journal, progress: Progress
) -> Fitted:
    blueprint = Blueprint.of(config, dataset.train.images.shape[1:], dataset.class_names)
    if blueprint.architecture is not KNN:
        config = for_data_size(config, len(dataset.train))
        fitted = fit_network(config, blueprint, dataset, clock, journal, progress)
    else:
        with clock.phase("train"):
            fitted = fit_knn(blueprint, dataset, journal.record)
    fitted.form, fitted.layout = dataset.form or Form.of(dataset.train.images), dataset.layout
    validation = dataset.validation and dataset.validation.without_unread()
    if validation:
        with clock.phase("evaluate"):
            scores = fitted.log_probabilities(validation.images)
            fitted.calibration = Calibration.fit(scores, validation.labels)
    return fitted
