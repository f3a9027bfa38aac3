"""Fitting any model to a data set. Runs, sweeps, scikit-learn and the benchmarks all call `fit`."""

from typing import NamedTuple

from ml_collections import ConfigDict

from digits_jax.data.dataset import Dataset
from digits_jax.evaluation.trained_model import LogProbabilities, TrainedModel
from digits_jax.evaluation.training_images import TrainingImages
from digits_jax.models.classifier import ModelSpec
from digits_jax.models.knn import KNN
from digits_jax.pictures.style import ImageStyle
from digits_jax.runtime.clock import Clock
from digits_jax.runtime.progress import Progress
from digits_jax.tasks import TASKS
from digits_jax.training.callbacks import Callbacks
from digits_jax.training.fit_knn import fit_knn
from digits_jax.training.length import adapt_to_small_data
from digits_jax.training.loop import fit_network


class FitResult(NamedTuple):
    """What `fit` returns.

    Attributes:
        model: The trained model.
        outputs: Its log-probabilities for those held-out splits that fitting has already run it
            on, by the split's name. Scoring the model needn't compute them again.
    """

    model: TrainedModel
    outputs: dict[str, LogProbabilities]


def fit(
    config: ConfigDict,
    dataset: Dataset,
    clock: Clock,
    callbacks: Callbacks,
    progress: Progress,
    parent: TrainedModel | None = None,
) -> FitResult:
    """Train a network or a KNN, and calibrate its confidence if there is a validation split.

    Args:
        config: The whole config.
        dataset: The data.
        clock: Records the time spent on training and on evaluating.
        callbacks: Where the log and the checkpoints go.
        progress: Is told how many steps are done.
        parent: The model that `config.train.init_from` names, if it names one.

    Returns:
        The model, with the outputs that it has already given.

    Raises:
        DivergedError: A network's loss or weights blew up.
    """
    spec = ModelSpec.of(config, dataset.train.image_shape, dataset.class_names)
    if spec.architecture is KNN:
        with clock.phase("train"):
            model, outputs = fit_knn(spec, dataset, callbacks)
    else:
        config = adapt_to_small_data(config, len(dataset.train))
        model, outputs = fit_network(config, spec, dataset, clock, callbacks, progress, parent)
    if config.preprocess.test_shift:
        outputs = {}  # They were computed without the shifts, so they aren't the model's own.

    model.training_images = TrainingImages(
        dataset.style or ImageStyle.measure(dataset.train.images)
    )
    model.layout = dataset.layout
    if dataset.validation:
        with clock.phase("evaluate"):
            if "validation" not in outputs:
                outputs["validation"] = model.log_probabilities(dataset.validation.images)
            task = TASKS[config.task]
            model.calibration = task.calibrate(
                outputs["validation"], dataset.validation, spec.class_names
            )
    return FitResult(model, {name: model.calibrate(raw) for name, raw in outputs.items()})
