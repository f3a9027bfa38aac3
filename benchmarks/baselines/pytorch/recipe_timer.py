"""Times a whole PyTorch recipe: its one-off set-up, its training, and its test pass."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor

from benchmarks.harness.workload import Workload

# A trained model. It takes images with pixels from 0 to 255, and returns a score for each class.
Predict = Callable[[Tensor], Tensor]
# A recipe. It takes images, labels and a limit on the steps (or None), and trains a new model.
Fit = Callable[[Tensor, Tensor, int | None], Predict]
_Model = TypeVar("_Model")

_WARM_UP_STEPS = 2
TEST_BATCH_SIZE = 256


def time_recipe(workload: Workload, fit: Fit) -> dict[str, Any]:
    """Train a classifier with a recipe, and score it on the test split.

    Args:
        workload: The data, and the config that gives the seed.
        fit: The recipe.

    Returns:
        The seconds under "compile", "train" and "evaluate", and the test "accuracy".
    """
    images = torch.as_tensor(workload.load_array("train_images"))
    labels = torch.as_tensor(workload.load_array("train_labels"))
    test_images = torch.as_tensor(workload.load_array("test_images"))
    test_labels = torch.as_tensor(workload.load_array("test_labels"))

    def score(predict: Predict) -> dict[str, float]:
        batches = test_images.split(TEST_BATCH_SIZE)
        predicted = torch.cat([predict(batch).argmax(1) for batch in batches])
        return {"accuracy": (predicted == test_labels).double().mean().item()}

    return time_phases(workload.config["seed"], partial(fit, images, labels.long()), score)


def time_phases(
    seed: int, fit: Callable[[int | None], _Model], score: Callable[[_Model], dict[str, float]]
) -> dict[str, Any]:
    """Time the set-up, the training and the scoring of any model.

    PyTorch imports and sets up much on first use. A run of two steps, which is thrown away, pays
    for that. Its time is reported as compiling, since JAX's compiling is also kept apart.

    Args:
        seed: The seed of PyTorch's random numbers.
        fit: Takes a limit on the steps (or None), and trains a new model.
        score: Takes that model, and gives its figures on the test split.

    Returns:
        Those figures, and the seconds under "compile", "train" and "evaluate".
    """

    def fit_and_wait(max_steps: int | None) -> _Model:
        torch.manual_seed(seed)
        model = fit(max_steps)
        torch.zeros(1).item()  # A GPU runs behind Python. Reading a value waits for it to finish.
        return model

    start = time.perf_counter()
    fit_and_wait(_WARM_UP_STEPS)
    warmed_up_at = time.perf_counter()
    model = fit_and_wait(None)
    trained_at = time.perf_counter()
    with torch.inference_mode():
        scores = score(model)
    return {
        "compile": warmed_up_at - start,
        "train": trained_at - warmed_up_at,
        "evaluate": time.perf_counter() - trained_at,
        **scores,
    }
