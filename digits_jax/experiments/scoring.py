"""Scoring a trained model on a split, and telling whether it has learned anything."""

from typing import Any

import jax
from flax import nnx

from digits_jax.data.dataset import Dataset, Split
from digits_jax.evaluation.trained_model import LogProbabilities, TrainedModel
from digits_jax.ops.sampling import sample_evenly
from digits_jax.runtime.progress import Progress
from digits_jax.tasks import TASKS

# On fewer images than this, a model that has learned can't be told from one that guesses.
_FEWEST_TO_TELL = 30
_TRAINING_IMAGES_CHECKED = 1024


def predict_split(model: TrainedModel, split: Split, progress: Progress) -> LogProbabilities:
    """Run a model on a split.

    Args:
        model: The model.
        split: The split.
        progress: Is told how many images are done.

    Returns:
        The model's log-probabilities for each image.
    """
    return model.log_probabilities(split.images, lambda done: progress("testing", done, len(split)))


def score_outputs(model: TrainedModel, outputs: LogProbabilities, split: Split) -> dict[str, Any]:
    """Score a model.

    Args:
        model: The model.
        outputs: Its log-probabilities for the split.
        split: The split. If it is empty, the accuracy is None.

    Returns:
        The entries of results.json about the model and its scores.
    """
    task = TASKS[model.spec.task]
    scores = task.score(outputs, split, model.class_names) if len(split) else {"accuracy": None}
    params = jax.tree.leaves(nnx.state(model.module, nnx.Param))
    return {
        **scores,
        "calibrated": model.calibration is not None,
        "model": model.spec.model.to_dict(),  # This has the k that a KNN's search chose.
        "parameters": sum(param.size for param in params),
    }


def explain_nothing_learned(
    model: TrainedModel, dataset: Dataset, scores: dict[str, Any], images_scored: int
) -> str | None:
    """Check whether a model ended any better than guessing.

    If too few images were scored to tell, the validation or the training split is used.

    Args:
        model: The model.
        dataset: The data that it was trained on.
        scores: Its scores on the held-out split.
        images_scored: The number of images in that split.

    Returns:
        None if it has learned. Otherwise a message that says what to try.
    """
    task = TASKS[model.spec.task]
    if images_scored < _FEWEST_TO_TELL:
        split = dataset.validation
        if split is None or len(split) < _FEWEST_TO_TELL:
            split = sample_evenly(dataset.train, _TRAINING_IMAGES_CHECKED)
        scores = task.score(model.log_probabilities(split.images), split, model.class_names)
    comparison = task.explain_guessing(scores)
    if comparison is None:
        return None
    return (
        f"The run ended no better than guessing: {comparison}. Check with `digits-jax inspect`"
        " that the labels match the images in every split. If they do, train for longer or change"
        " config.optimizer.learning_rate."
    )
